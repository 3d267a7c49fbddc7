//! The wanted cells of a file, row by row and end to end.

pub struct Cells {
    text: String,
    /// Where each starts, and the last ends. The limit on a file keeps them within 32 bits.
    bounds: Vec<u32>,
}

impl Cells {
    pub fn with_capacity(cells: usize) -> Cells {
        let mut bounds = Vec::with_capacity(cells + 1);
        bounds.push(0);
        Cells { text: String::new(), bounds }
    }

    pub fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub fn push(&mut self, cell: &str) {
        self.text.push_str(cell);
        self.bounds.push(self.text.len() as u32);
    }

    pub fn get(&self, index: usize) -> &str {
        self.text.get(self.bounds[index] as usize..self.bounds[index + 1] as usize).unwrap_or_default()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        (0..self.count()).map(|index| self.get(index))
    }
}
