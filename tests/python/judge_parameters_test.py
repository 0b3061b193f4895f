"""Which parameters `judge` varies, and how it pairs the candidate's with the reference's."""

import collections
import functools
import unittest
from unittest import mock

import fusebench
import torch
from fusebench._closures import closed_over
from grading import grade, inputs
from torch import nn


class Parameters(unittest.TestCase):
    def test_a_module_gets_the_references_parameters(self):
        class Scaled(nn.Module):
            def __init__(self, uses_bias):
                super().__init__()
                self.weight, self.bias = nn.Parameter(torch.rand(64)), nn.Parameter(torch.rand(64))
                self.uses_bias = uses_bias

            def forward(self, x):
                return nn.functional.layer_norm(x, (64,), self.weight, self.bias if self.uses_bias else None)

        results = fusebench.judge(nn.LayerNorm(64), {"a": Scaled(True), "b": Scaled(False)}, inputs()[:1])
        self.assertEqual([result.grade for result in results.values()], ["robust", "wrong"])

    def test_a_table_is_replaced_only_if_a_checkpoint_would_replace_it(self):
        class Shifted(nn.Module):
            def __init__(self, step, persistent):
                super().__init__()
                self.register_buffer("table", step * torch.arange(64.0), persistent)

            def forward(self, x):
                return x + self.table

        for persistent, expected, words in ((True, "robust", "is given"), (False, "wrong", "with its own")):
            result = fusebench.judge(Shifted(1, persistent), Shifted(2, persistent), inputs()[:1])
            self.assertEqual(result.grade, expected)
            self.assertRegex(result.feedback(), f"the candidate has another table, and .*{words}")

    def test_a_function_may_read_the_references_module(self):
        layer = nn.Linear(64, 8)
        self.assertEqual(grade(layer, lambda x: x @ layer.weight.T + layer.bias, inputs()[:1]), "robust")
        self.assertEqual(grade(layer, lambda x: x @ layer.weight.T, inputs()[:1]), "wrong")

    def test_both_may_close_over_a_module_or_a_tensor(self):
        layer, shift = nn.Linear(64, 8), torch.randn(8)

        def reference(x):
            return layer(x).relu() + shift

        self.assertEqual(grade(reference, lambda x: shift + layer(x).clamp(min=0), inputs()[:1]), "robust")
        self.assertEqual(grade(reference, lambda x: shift + layer(x), inputs()[:1]), "wrong")

    def test_a_module_that_is_closed_over_has_its_parameters_varied(self):
        norm = nn.LayerNorm(64)
        copied = norm.weight.detach().clone()
        normalise = functools.partial(nn.functional.layer_norm, normalized_shape=(64,))
        candidates = {
            "right": lambda x: normalise(x, weight=norm.weight, bias=norm.bias).relu(),
            "no_bias": lambda x: normalise(x, weight=norm.weight).relu(),
            "no_module": lambda x: normalise(x).relu(),
            "copy": lambda x: normalise(x, weight=copied, bias=norm.bias).relu(),
        }
        for in_process in (False, True):
            results = fusebench.judge(
                lambda x: norm(x).relu(),
                candidates,
                inputs()[:1],
                baseline=candidates["right"],
                in_process=in_process,
                profile=False,
            )
            self.assertEqual([r.grade for r in results.values()], ["robust", "wrong", "wrong", "robust"])
            self.assertFalse({"parameters", "baseline"} & {note.check for note in results["right"].notes})
            self.assertIn("closes over norm, whose parameters are not varied", results["copy"].feedback())
        self.assertTrue(norm.weight.eq(1).all())

    def test_modules_are_found_behind_helpers_partials_and_lists(self):
        def through(layers, x):
            return layers[1](layers[0](x))

        layers = [nn.LayerNorm(64), nn.Linear(64, 8)]
        reference = functools.partial(through, layers)
        for scale, expected in ((lambda: layers[0].weight, "robust"), (lambda: 1, "wrong")):

            def candidate(x, scale=scale):
                return layers[1](nn.functional.layer_norm(x, (64,)) * scale() + layers[0].bias)

            self.assertEqual(grade(reference, candidate, inputs()[:1], backward=True), expected)

    def test_equal_parameters_that_are_shared_keep_their_places(self):
        post, pre = nn.LayerNorm(64), nn.LayerNorm(64)
        self.assertEqual(grade(lambda x: post(pre(x)), nn.Sequential(pre, post), inputs()[:1]), "robust")

    def test_modules_that_would_not_bear_varying_stay(self):
        packed, imported = nn.Linear(64, 8), nn.Linear(64, 8)
        packed.transposed = packed.weight.detach().t().contiguous()
        modules = {
            "packed": packed,
            "imported": imported,
            "lazy": nn.LazyLinear(8),
            "mixed": nn.Sequential(nn.Dropout(0.1).eval(), nn.BatchNorm1d(64)),
            "large": nn.Linear(1 << 13, 1 << 12, device="meta"),
            "plain": nn.Linear(64, 8),
        }
        with mock.patch.object(collections, "layer", imported, create=True):
            varied = [name for name, m in modules.items() if closed_over(lambda x, m=m: m(x)) is not None]
        self.assertEqual(varied, ["plain"])

    def test_what_the_verdict_leaves_out_is_said(self):
        norm = nn.LayerNorm(64)
        scale = norm.weight
        closure = fusebench.assert_equivalent(
            lambda x: nn.functional.layer_norm(x, (64,), scale, norm.bias), lambda x: norm(x), inputs()[:1]
        )
        self.assertIn("closes over norm, whose parameters are not varied", closure.feedback())
        dropping = nn.Sequential(norm, nn.Dropout(0.1))
        self.assertIn("eval mode", fusebench.assert_equivalent(dropping, norm, inputs()[:1]).feedback())
        self.assertEqual(fusebench.assert_equivalent(dropping.eval(), norm, inputs()[:1]).notes, [])

    def test_parameters_that_cannot_be_paired_are_the_first_cause(self):
        class Factored(nn.Module):
            def __init__(self):
                super().__init__()
                self.down, self.up = nn.Linear(64, 3, bias=False), nn.Linear(3, 8)

            def forward(self, x):
                return self.up(self.down(x))

        feedback = fusebench.judge(nn.Linear(64, 8), Factored(), inputs()[:1]).feedback()
        self.assertRegex(feedback.splitlines()[1], r"^\[parameters\] the two models may not")

    def test_a_rearranged_parameter_is_named_when_the_values_differ(self):
        class Reversed(nn.Module):
            def __init__(self, layer):
                super().__init__()
                self.weight = nn.Parameter(layer.weight.detach().flip(1))

            def forward(self, x):
                return x.flip(1) @ self.weight.t()

        layer = nn.Linear(64, 8, bias=False)
        result = fusebench.judge(layer, Reversed(layer), inputs()[:1])
        self.assertEqual(result.grade, "wrong")
        self.assertIn("weight has the values of weight in another order", result.feedback())

    def test_the_pairing_of_renamed_parameters_is_shown_when_the_values_differ(self):
        class Renamed(nn.Module):
            def __init__(self, first, second):
                super().__init__()
                self.a, self.b = (nn.Parameter(layer.weight.detach().clone()) for layer in (first, second))

            def forward(self, x):
                return x @ self.a.t() @ self.b.t()

        layers = nn.Sequential(nn.Linear(64, 64, bias=False), nn.Linear(64, 64, bias=False))
        swapped = fusebench.judge(layers, Renamed(layers[1], layers[0]), inputs()[:1])
        self.assertEqual(swapped.grade, "wrong")
        self.assertIn("0.weight with b, 1.weight with a", swapped.feedback())
        self.assertNotIn(
            "paired", fusebench.assert_equivalent(layers, Renamed(*layers), inputs()[:1]).feedback()
        )


if __name__ == "__main__":
    unittest.main()
