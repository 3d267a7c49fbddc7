//! The best points so far: the winner and the runners-up.

/// The winner, and four runners-up.
const PLACES: usize = 5;

#[derive(Debug, Clone, Copy)]
pub(super) struct Entrant {
    pub mean: f64,
    pub point: usize,
    /// A family has one place at most.
    pub family: usize,
}

impl Entrant {
    /// Of equals, the earlier in the grid.
    fn beats(&self, other: &Entrant) -> bool {
        (self.mean, self.point) < (other.mean, other.point)
    }
}

/// Best first.
#[derive(Default)]
pub(super) struct Podium(Vec<Entrant>);

impl Podium {
    /// Places only get harder to take, so what is refused now would be refused later, as would any higher mean.
    pub fn has_place_for(&self, entrant: &Entrant) -> bool {
        let rival = self.0.iter().find(|placed| placed.family == entrant.family).or(self.0.get(PLACES - 1));
        rival.is_none_or(|rival| entrant.beats(rival))
    }

    pub fn offer(&mut self, entrant: Entrant) {
        if self.has_place_for(&entrant) {
            self.0.retain(|placed| placed.family != entrant.family);
            self.0.insert(self.0.partition_point(|placed| placed.beats(&entrant)), entrant);
            self.0.truncate(PLACES);
        }
    }

    pub fn points(&self) -> Vec<usize> {
        self.0.iter().map(|placed| placed.point).collect()
    }
}
