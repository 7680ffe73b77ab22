"""From an R formula and a frame to a design that is learned once and replayed."""
