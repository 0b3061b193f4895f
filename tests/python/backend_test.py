"""torch.compile(backend="fusebench") and explain. FUSEBENCH_TEST_DEVICE=cuda runs them on the GPU."""

import contextlib
import copy
import io
import os
import unittest
from unittest import mock

import fusebench
import torch
from torch import nn
from torch.nn import functional
from torch.torch_version import TorchVersion

DEVICE = os.environ.get("FUSEBENCH_TEST_DEVICE", "cpu")
torch.backends.cudnn.allow_tf32 = False
needs_the_backend = unittest.skipIf(torch.__version__ < "2.4", "the backend needs torch 2.4")


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        self.conv = nn.Conv2d(8, 8, 3, padding=2, dilation=2, groups=2, bias=False)
        self.norm = nn.BatchNorm2d(8)
        self.gate, self.up, self.down = nn.Linear(8, 24), nn.Linear(8, 24, bias=False), nn.Linear(24, 8)

    def forward(self, x):
        x = functional.gelu(self.stem(x))
        x = torch.tanh(self.norm(self.conv(x)) + x).flatten(2).mT.contiguous()
        return self.down(functional.silu(self.gate(x)) * self.up(x)) + x


def explain(*arguments):
    with contextlib.redirect_stdout(io.StringIO()):
        return fusebench.explain(*arguments)


def events_of(call, *arguments):
    activities = [torch.profiler.ProfilerActivity.CPU]
    with torch.profiler.profile(activities=activities, record_shapes=True) as profiler:
        call(*arguments)
    return profiler.events()


def regions_run_by(call):
    return sum(
        event.name == "fusebench::_region" and not event.cpu_parent.name.startswith("fusebench::_region")
        for event in events_of(call)
        if event.cpu_parent is not None
    )


@needs_the_backend
class Backend(unittest.TestCase):
    def setUp(self):
        torch._dynamo.reset()
        torch.manual_seed(1)
        self.plain = Network().to(DEVICE)
        self.model = copy.deepcopy(self.plain)

    def images(self, batch):
        return torch.randn(batch, 3, 7, 9, device=DEVICE)

    def test_inference_with_changing_batch_sizes(self):
        for rest in ("inductor", "eager"):
            compiled = torch.compile(self.model.eval(), backend="fusebench", options={"rest": rest})
            with self.subTest(rest), torch.no_grad():
                for x in map(self.images, (2, 5, 3)):
                    torch.testing.assert_close(compiled(x), self.plain.eval()(x))
                self.assertEqual(regions_run_by(lambda compiled=compiled, x=x: compiled(x)), 5)

    def test_a_cpu_keeps_only_the_bias_of_a_transposed_convolution_from_the_library(self):
        x = torch.randn(2, 3, 7, 9)
        for layer, bias_shape in ((nn.Conv2d(3, 8, 3), [8]), (nn.ConvTranspose2d(3, 8, 3, stride=2), [])):
            model = nn.Sequential(layer, nn.Tanh())
            compiled = torch.compile(model, backend="fusebench", options={"rest": "eager"})
            with self.subTest(type(layer).__name__), torch.no_grad():
                torch.testing.assert_close(compiled(x), model(x))
                calls = [event for event in events_of(compiled, x) if event.name == "aten::convolution"]
                self.assertEqual([call.input_shapes[2] for call in calls], [bias_shape])

    def test_training_gives_the_gradients_and_the_statistics(self):
        for rest in ("inductor", "eager"):
            compiled = torch.compile(self.model, backend="fusebench", options={"rest": rest})
            with self.subTest(rest):
                for x in map(self.images, (2, 5)):
                    compiled(x).square().mean().backward()
                    self.plain(x).square().mean().backward()
                torch.testing.assert_close(self.model.state_dict(), self.plain.state_dict())
                torch.testing.assert_close(
                    *([p.grad for p in m.parameters()] for m in (self.model, self.plain))
                )

    def test_autocast_is_as_accurate_as_eagers(self):
        x = self.images(4)
        exact = self.plain.eval()(x)
        for rest in ("inductor", "eager"):
            compiled = torch.compile(self.model.eval(), backend="fusebench", options={"rest": rest})
            with self.subTest(rest), torch.no_grad(), torch.autocast(DEVICE, torch.bfloat16):
                got, expected = compiled(x), self.plain(x)
                self.assertEqual(got.dtype, expected.dtype)
                self.assertLess((got - exact).norm(), 1.25 * (expected - exact).norm())

    def test_a_maximum_finds_its_place_again_in_the_backward_pass(self):
        def loss(x, weight):
            return functional.gelu(functional.linear(x, weight) / 3).amax(1).sum()

        tensors = [torch.randn(rows, 16, device=DEVICE, requires_grad=True) for rows in (32, 24)]
        got = torch.autograd.grad(torch.compile(loss, backend="fusebench")(*tensors), tensors)
        torch.testing.assert_close(got, torch.autograd.grad(loss(*tensors), tensors))

    def test_results_that_share_memory_still_do(self):
        def function(x, weight):
            y = x @ weight
            view = y.view(2, 4, 8)
            z = view.relu()
            return y, view, z, z.detach(), (x @ weight).view(torch.float32).tanh()

        x = torch.randn(8, 8, device=DEVICE)
        got = torch.compile(function, backend="fusebench", options={"rest": "eager"})(x, x)
        torch.testing.assert_close(got, function(x, x))
        self.assertEqual((got[0].data_ptr(), got[2].data_ptr()), (got[1].data_ptr(), got[3].data_ptr()))

    def test_inference_without_a_compiler_keeps_what_surrounds_a_graph(self):
        def updates(x, y):
            x.add_(1)
            return (x @ y).relu(), y[1:]

        def turns(x, y):
            x.t_()
            return (x @ y).relu()

        def switches(x, y):
            torch.set_grad_enabled(True)
            return (x @ y).relu()

        def mixes(x, y):
            with torch.autocast(DEVICE, enabled=False):
                return (x @ y).relu()

        def outcome(function, shares, autocast):
            torch.manual_seed(1)
            x, y = torch.randn(2, 8, 8, device=DEVICE)
            arguments = (x, x) if shares else (x.clone(), y.clone())
            with torch.no_grad(), torch.autocast(DEVICE, enabled=autocast):
                return function(*arguments), arguments, torch.is_grad_enabled()

        cases = [(updates, True, False), (mixes, False, True)]
        for function, *setting in cases + [(it, False, False) for it in (updates, turns, switches, mixes)]:
            with self.subTest(function.__name__, setting=setting):
                torch._dynamo.reset()
                fused = torch.compile(function, backend="fusebench", options={"rest": "eager"})
                torch.testing.assert_close(outcome(fused, *setting), outcome(function, *setting))

    def test_a_wrong_option_is_named(self):
        for options, words in (({"rest": "lazy"}, "rest must be"), ({"speed": 1}, "not speed")):
            with self.assertRaisesRegex(Exception, words):
                torch.compile(self.model, backend="fusebench", options=options)(self.images(1))

    def test_explain_says_what_is_fused_and_changes_nothing(self):
        plan = explain(self.model, (self.images(2),))
        self.assertIn("fused conv2d: Gelu(y) -> [2, 8, 7, 9]", plan)
        self.assertRegex(
            plan,
            "fused Moments over" if DEVICE == "cuda" else "left .*batch_norm.*: it is fused only on a GPU",
        )
        torch.testing.assert_close(self.model.state_dict(), self.plain.state_dict())
        self.assertNotIn("batch_norm", explain(self.model.eval(), lambda: (self.images(2),)))


class OlderTorch(unittest.TestCase):
    def test_the_backend_names_the_version_that_it_needs(self):
        layer, x = nn.Linear(4, 4), torch.rand(2, 4)
        with mock.patch.object(torch, "__version__", TorchVersion("2.3.1")):
            for call in (
                lambda: explain(layer, (x,)),
                lambda: fusebench.backend(torch.fx.symbolic_trace(layer), [x]),
            ):
                with self.assertRaisesRegex(RuntimeError, "needs torch 2.4 or later, and this is 2.3.1"):
                    call()


if __name__ == "__main__":
    unittest.main()
