from functools import partial

from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.circle)


class TestContractInSpace(Contract):
    make = staticmethod(partial(ov.synthetic.circle, dimension=3))
