"""Tables of counts or genotypes. `tidy` is the one path from any of them to the table that is fitted."""
