from functools import partial

from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.similarity)


class TestContractInSpace(Contract):
    make = staticmethod(partial(ov.synthetic.similarity, dimension=3))
