from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.hyperplane)
