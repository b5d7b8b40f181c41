from contract import Contract

import outvote as ov


class TestContract(Contract):
    make = staticmethod(ov.synthetic.absolute_pose)
    movable = False


class TestUnknownFocalLength(TestContract):
    make = staticmethod(lambda *size, **options: ov.synthetic.absolute_pose(*size, focal_known=False, **options))
