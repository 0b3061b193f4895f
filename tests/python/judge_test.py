"""What `judge` takes, and what it refuses."""

import collections
import functools
import threading
import unittest
import warnings

import fusebench
import torch
from grading import grade, inputs
from torch import nn


def rms_norm(x, weight, eps=1e-6):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps) * weight


def divides(x, weight, eps=1e-6):
    return x / torch.sqrt(x.square().mean(-1, keepdim=True) + eps) * weight


def unweighted(x, weight, eps=1e-6):
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + eps)


def square_with_slope(slope):
    class Square(torch.autograd.Function):
        @staticmethod
        def forward(context, x, scale=1.0):
            context.save_for_backward(x)
            context.scale = scale
            return x * x * scale

        @staticmethod
        def backward(context, upstream):
            return upstream * slope * context.scale * context.saved_tensors[0], None

    return Square


if hasattr(torch.library, "custom_op"):

    @torch.library.custom_op("judge_test::double", mutates_args=())
    def double(x: torch.Tensor) -> torch.Tensor:
        return x + x

    double.register_autograd(lambda context, upstream: double(upstream))


class Callables(unittest.TestCase):
    def test_a_weight_of_ones_hides_nothing(self):
        for given in (inputs, inputs()):
            results = fusebench.judge(rms_norm, {"right": divides, "wrong": unweighted}, given)
            self.assertEqual(
                {name: r.grade for name, r in results.items()}, {"right": "robust", "wrong": "wrong"}
            )
            self.assertIsNone(results["wrong"].speedup)

    def test_lambdas_partials_and_builtins(self):
        given = (torch.randn(8, 32),)
        self.assertEqual(grade(torch.relu, lambda x: x.clamp(min=0), given), "robust")
        self.assertEqual(grade(torch.relu, functools.partial(torch.clamp, min=0.01), given), "wrong")

    def test_autograd_functions(self):
        def given():
            return {"scale": 3.0, "x": torch.randn(8, 32)}

        def reference(x, scale):
            return x * x * scale

        self.assertEqual(grade(reference, square_with_slope(2), given, backward=True), "robust")
        result = fusebench.judge(reference, square_with_slope(1).apply, given, backward=True)
        self.assertEqual((result.grade, result.findings[0].check), ("wrong", "gradient"))

    def test_ops(self):
        given = (torch.randn(8, 32),)
        self.assertEqual(grade(nn.functional.hardtanh, torch.ops.fusebench.hardtanh, given), "robust")

    @unittest.skipUnless(hasattr(torch.library, "custom_op"), "this torch has no custom_op")
    def test_a_custom_op(self):
        given = (torch.randn(8, 32),)
        for candidate in (double, torch.ops.judge_test.double, lambda x: torch.ops.judge_test.double(x)):
            self.assertEqual(grade(lambda x: 2 * x, candidate, given, backward=True), "robust")

    def test_a_compiled_function(self):
        compiled = torch.compile(divides, backend="eager")
        self.assertEqual(fusebench.assert_equivalent(rms_norm, compiled, inputs).grade, "robust")
        layer = nn.Linear(64, 8)
        self.assertEqual(grade(layer, torch.compile(layer, backend="eager"), inputs()[:1]), "robust")

    @unittest.skipUnless(hasattr(torch.jit, "trace"), "this torch has no TorchScript")
    def test_torchscript(self):
        x, weight = inputs()
        for function, expected in [(divides, "robust"), (unweighted, "wrong")]:
            self.assertEqual(grade(rms_norm, torch.jit.trace(function, (x, weight))), expected)
        layers = nn.Sequential(nn.Linear(64, 8), nn.BatchNorm1d(8))
        self.assertEqual(grade(layers, torch.jit.script(layers), (x,)), "robust")
        self.assertEqual(grade(torch.jit.script(layers), layers, (x,), backward=True), "robust")
        unbiased = torch.jit.script(nn.Sequential(nn.Linear(64, 8, bias=False), nn.BatchNorm1d(8)))
        self.assertNotIn(grade(layers.eval(), unbiased, (x,)), ["correct", "robust"])


class Arguments(unittest.TestCase):
    def test_only_the_users_own_sizes_are_warned_about(self):
        for rows, count in [(16, 0), (1, 1)]:
            with warnings.catch_warnings(record=True) as seen:
                warnings.simplefilter("always")
                given = torch.randn(16, 64), torch.randn(rows, 64)
                loss = nn.MSELoss()
                grade(loss, lambda a, b: (a - b).square().mean(), given, in_process=True)
            messages = {str(warning.message) for warning in seen}
            self.assertEqual(sum("target size" in message for message in messages), count)

    def test_keywords(self):
        def ignores_eps(weight, *, x, eps):
            return rms_norm(x, weight)

        def given():
            return fusebench.arguments(torch.randn(16, 64), eps=0.5, weight=torch.randn(64))

        self.assertEqual(grade(rms_norm, divides, given), "robust")
        keywords = {"eps": 0.5, "weight": torch.randn(64), "x": torch.randn(16, 64)}
        self.assertEqual(grade(rms_norm, ignores_eps, keywords), "wrong")

    def test_containers_scalars_and_none(self):
        Pair = collections.namedtuple("Pair", "a b")

        def given():
            return {"pair": Pair(torch.randn(8, 4), [torch.randn(8, 4)]), "power": 2}, None

        def reference(held, nothing):
            return {"sum": held["pair"].a + held["pair"].b[0] ** held["power"], "rest": (nothing,)}

        def forgetful(held, nothing):
            return {"sum": held["pair"].a + held["pair"].b[0], "rest": (nothing,)}

        self.assertEqual(
            [grade(reference, each, given) for each in (reference, forgetful)], ["robust", "wrong"]
        )

    def test_outputs_keep_their_keys_and_places(self):
        def moments(x):
            return {"mean": x.mean(1), "var": x.var(1)}

        def first(x):
            return x.neg(), None

        def first_if_any(x):
            return first(x) if x.any() else (x, None)

        for reference, candidate, words in [
            (moments, lambda x: {"x_mean": x.var(1), "var": x.mean(1)}, "returns {'x_mean': Tensor, 'var'"),
            (moments, lambda x: (x.mean(1), x.var(1)), "the reference {'mean': Tensor, 'var': Tensor}"),
            (first, lambda x: (None, -x), "returns (None, Tensor), and the reference (Tensor, None)"),
            (first_if_any, lambda x: (None, -x), "returns (None, Tensor)"),
        ]:
            result = fusebench.judge(reference, candidate, inputs()[:1])
            self.assertEqual((result.grade, result.findings[0].check), ("wrong", "output"))
            self.assertIn(words, result.findings[0].message)
        fusebench.assert_equivalent(moments, lambda x: {"var": x.var(1), "mean": x.mean(1)}, inputs()[:1])
        fusebench.assert_equivalent(first, torch.neg, inputs()[:1])

    def test_an_output_argument(self):
        def given():
            return torch.randn(8, 32), torch.empty(8, 32)

        def reference(x, out):
            torch.mul(x, 2, out=out)

        def right(x, out):
            out.copy_(x + x)

        def short(x, out):
            out[:-1] = 2 * x[:-1]

        self.assertEqual([grade(reference, each, given) for each in (right, short)], ["robust", "wrong"])

    def test_sizes(self):
        sizes = fusebench.sizes({64: inputs}, wide=lambda: (torch.randn(4, 256), torch.randn(256)))

        def for_64(x, weight):
            return x * torch.rsqrt(x.square().sum(-1, keepdim=True) / 64 + 1e-6) * weight

        results = fusebench.judge(rms_norm, for_64, sizes, profile=False)
        self.assertEqual({size: result.ok for size, result in results.items()}, {"64": True, "wide": False})


class Options(unittest.TestCase):
    def test_require_and_checks(self):
        def swallows_nan(x):
            return torch.fmax(x, x.new_zeros(()))

        def judged(**options):
            result = fusebench.judge(torch.relu, swallows_nan, (torch.randn(8, 32),), **options)
            return result.grade, result.ok, [finding.check for finding in result.failed_checks][:1]

        self.assertEqual(judged(), ("correct", True, ["nonfinite"]))
        self.assertEqual(judged(require="robust"), ("correct", False, ["nonfinite"]))
        self.assertEqual(judged(require="robust", checks=["own", "signed"]), (None, True, []))

    def test_precision(self):
        result = fusebench.assert_equivalent(rms_norm, divides, inputs, precision=" BF16")
        self.assertEqual(result.case["dtype"], "bfloat16")

    def test_declarations(self):
        given = (torch.rand(8, 32),)
        self.assertEqual(grade(torch.abs, torch.clone, given), "wrong")
        self.assertEqual(grade(torch.abs, torch.clone, given, domains={"input 0": (0, None)}), "robust")
        self.assertEqual(
            grade(torch.abs, torch.clone, given, comparisons={0: lambda e, g, x: e == g.abs()}), "robust"
        )
        trials = {"magic": (torch.full((8, 32), 0.1234),)}
        self.assertEqual(
            grade(torch.clone, lambda x: x.masked_fill(x == 0.1234, 0), given, trials=trials), "wrong"
        )

    def test_a_baseline_is_timed_and_the_reference_decides(self):
        def previous(x, weight):
            return unweighted(x, weight).neg()

        result = fusebench.judge(rms_norm, divides, inputs, baseline=previous)
        self.assertEqual((result.grade, result.case["baseline"]), ("robust", "previous"))
        self.assertIn("+baseline=previous/", result.id)
        self.assertIn("the baseline differs from the reference", result.feedback())
        self.assertRegex(" ".join(kernel.name for kernel in result.reference_kernels), "neg")


class BadInput(unittest.TestCase):
    def test_errors_name_the_argument(self):
        lock = threading.Lock()

        def locked(x, weight):
            with lock:
                return rms_norm(x, weight)

        call = {"reference": rms_norm, "candidate": divides, "inputs": inputs}
        for change, words in [
            ({"reference": 3}, "^reference must be a function"),
            ({"candidate": "kernel.py"}, "^candidate must be a function"),
            ({"candidate": nn.ReLU}, "^candidate is the class ReLU"),
            ({"candidate": {}}, "^candidate is an empty dict"),
            ({"candidate": {"a b": divides, "a/b": divides}}, "^candidate: two names would both be a_b"),
            ({"candidate": locked}, "^candidate cannot be sent"),
            ({"reference": locked}, "^reference cannot be sent"),
            ({"baseline": locked}, "^baseline cannot be sent"),
            ({"baseline": "inductor"}, "^baseline, unless"),
            ({"baseline": lambda x, weight: 1 / 0}, "^baseline: .*ZeroDivisionError"),
            ({"inputs": 5}, "^inputs must be a tuple"),
            ({"inputs": (torch.ones(2), lock)}, "^inputs cannot be sent"),
            ({"inputs": lambda: 1 / 0}, "^inputs: .*ZeroDivisionError"),
            ({"inputs": lambda: None}, "^inputs: .*must make a tuple"),
            ({"inputs": (torch.randn(4, 8), torch.randn(7))}, "^inputs: .*must match the size"),
            ({"inputs": {"small": inputs}}, "^inputs: .*fusebench.sizes"),
            ({"domains": {"y": (0, 1)}}, "^domains names 'y', which is none of: x, weight"),
            ({"domains": [(0, 1)]}, "^domains must be a dict"),
            ({"precision": "fp7"}, "^precision.*fp7"),
            ({"checks": "own,speling"}, "^checks.*speling"),
            ({"seed": -1}, "^seed"),
            ({"device": "tpu"}, "^device must be"),
            ({"tolerance": 1}, "no option 'tolerance'"),
        ]:
            with self.subTest(words), self.assertRaisesRegex((TypeError, ValueError), words):
                fusebench.judge(**{**call, **change})


if __name__ == "__main__":
    unittest.main()
