"""The experiment of "Beware of Fragmentation" (Weng and others, USENIX ATC 2023) on Alibaba's openb trace."""
