"""A locus on X or Z, where one sex has a single copy.

With equal numbers of the sexes the population has three quarters of an autosome's chromosomes, and a third of
them are in that sex. Its carriers are taken to have the homozygote's fitness e^s, as under dosage
compensation. The log odds then move at s·(η + 1)/3 a generation, which is an autosome's law with s times 4/3
and h halfway to ½.
"""

from pymc_wf.study.parameters import Values
from pymc_wf.study.terms.term import Forces, Record, Term, scaled

SIZE = 3 / 4
STRENGTH = 4 / 3


class Inheritance(Term):
    def act(self, values: Values, forces: Forces) -> None:
        if self.study.sex_linked:
            forces.sigma = scaled(forces.sigma, STRENGTH)
            forces.rho = scaled(forces.rho, SIZE)
            forces.h = None if forces.h is None else (forces.h + 0.5) / 2

    def record(self) -> Record:
        return {"sex_linked": 1} if self.study.sex_linked else {}
