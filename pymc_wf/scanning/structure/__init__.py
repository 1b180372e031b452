"""The approximate likelihood where samples differ in ancestry, in covariates or along learned axes."""
