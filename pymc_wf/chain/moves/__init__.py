"""The moves of the chain. Each proposes a change to the knots or the parameters, and keeps their law."""
