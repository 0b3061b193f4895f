"""What the tests of `judge` share: small inputs, and the grade alone."""

import fusebench
import torch


def inputs():
    return torch.randn(16, 64), torch.ones(64)


def grade(reference, candidate, given=inputs, **options):
    return fusebench.judge(reference, candidate, given, profile=False, **options).grade
