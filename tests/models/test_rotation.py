from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.rotation)
    movable = False


class TestUnknownFocalLength(TestContract):
    make = staticmethod(lambda *size, **options: ov.synthetic.rotation(*size, focal_known=False, **options))
