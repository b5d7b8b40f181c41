from functools import partial

from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.translation)


class TestContractInSpace(Contract):
    make = staticmethod(partial(ov.synthetic.translation, dimension=3))
