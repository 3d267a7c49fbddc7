#!/bin/sh
# Submits a sweep as a Slurm job array, and a job that merges the shards into OUT/merged. Prints the merge job's id.
# OUT, the inputs and the binary ($ZONESIM, else zonesim) must be on a file system that the nodes share.
# sbatch's own variables set the rest: SBATCH_PARTITION, SBATCH_ACCOUNT, SBATCH_TIMELIMIT.
# SHARDS may be at most the cluster's MaxArraySize. See docs/many-machines.md.
set -eu

if [ $# -lt 3 ]; then
    echo "usage: $0 SHARDS OUT SWEEP_ARGUMENTS..." >&2
    exit 2
fi
shards=$1
out=$2
shift 2
zonesim=${ZONESIM:-zonesim}
mkdir -p "$out/logs"

array=$(sbatch --parsable --job-name=zonesim-sweep --array="0-$((shards - 1))" --requeue \
    --cpus-per-task="${CPUS_PER_SHARD:-1}" --output="$out/logs/shard-%a.log" \
    /dev/stdin "$zonesim" "$out" "$shards" "$@" <<'JOB'
#!/bin/sh
zonesim=$1 out=$2 shards=$3
shift 3
exec "$zonesim" sweep "$@" --threads "$SLURM_CPUS_PER_TASK" \
    --shard "$SLURM_ARRAY_TASK_ID/$shards" --out "$out/shard-$SLURM_ARRAY_TASK_ID"
JOB
)

# After a failed shard too: the merge then names what is missing, where `afterok` would wait for ever.
sbatch --parsable --job-name=zonesim-merge --dependency="afterany:${array%%;*}" --output="$out/logs/merge.log" \
    /dev/stdin "$zonesim" "$out" <<'JOB'
#!/bin/sh
exec "$1" merge "$2"/shard-* --out "$2/merged"
JOB
