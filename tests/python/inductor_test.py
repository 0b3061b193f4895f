"""What the backend makes of a graph whose rest goes to Inductor: layouts, tails and attention masks.

FUSEBENCH_TEST_DEVICE=cuda runs them on the GPU.
"""

import os
import unittest
from unittest import mock

import fusebench  # noqa: F401, for the ops
import torch
from fusebench_host import channels_last
from fusebench_host.attention import drop_empty_masks, is_attention
from fusebench_host.backend import Backend
from torch import nn
from torch.nn import functional

DEVICE = os.environ.get("FUSEBENCH_TEST_DEVICE", "cpu")
torch.backends.cudnn.allow_tf32 = False


def normed(in_channels, out_channels, kernel, stride=1):
    norm = nn.BatchNorm2d(out_channels)
    for values in norm.weight, norm.bias, norm.running_mean, norm.running_var:
        nn.init.uniform_(values, 0.5, 1.5)
    return nn.Sequential(nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False), norm)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.first = normed(3, 8, 3), normed(8, 8, 3)
        self.second, self.shortcut = normed(8, 16, 3, 2), normed(8, 16, 1, 2)

    def forward(self, x):
        x = functional.max_pool2d(self.stem(x).relu(), 3, 2, 1)
        x = (self.first(x) + x).relu()
        return (self.second(x) + self.shortcut(x)).relu()


def images(batch=2):
    return torch.randn(batch, 3, 12, 20, device=DEVICE)


def regions_of(compiled, *arguments):
    """Each region's tensors and results in one call."""
    calls, op = [], torch.ops.fusebench._region.default
    run = op._op

    def watch(tensors, text):
        calls.append((list(tensors), run(tensors, text)))
        return calls[-1][1]

    compiled(*arguments)
    with mock.patch.object(op, "_op", watch):
        compiled(*arguments)
    return calls


def is_channels_last(tensor):
    return tensor.is_contiguous(memory_format=torch.channels_last)


@unittest.skipIf(torch.__version__ < "2.4", "the backend needs torch 2.4")
class Compiling(unittest.TestCase):
    def setUp(self):
        torch._dynamo.reset()
        torch.manual_seed(1)
        self.addCleanup(torch.set_grad_enabled, True)
        torch.set_grad_enabled(False)
        patch = mock.patch.object(channels_last, "DEVICE_TYPES", (DEVICE,))
        patch.start()
        self.addCleanup(patch.stop)
        self.plans = []

    def compile(self, function):
        return torch.compile(function, backend=Backend(self.plans), fullgraph=True)


class Layouts(Compiling):
    def test_a_network_is_channels_last_inside_and_eagers_outside(self):
        model = Residual().to(DEVICE).eval()
        compiled = self.compile(model)
        for x in map(images, (2, 5)):
            torch.testing.assert_close(compiled(x), model(x), check_stride=True)
            regions = regions_of(compiled, x)
            self.assertEqual(len(regions), 4)
            self.assertEqual(regions[0][0][0].data_ptr(), x.data_ptr())
            read = [t for tensors, _ in regions[1:] for t in tensors[:1] + tensors[2:] if t.dim() == 4]
            self.assertEqual(len(read), 5)
            self.assertTrue(all(map(is_channels_last, read + [result for _, (result,) in regions])))
            # Nothing is copied between layers.
            self.assertIs(regions[2][0][0], regions[1][1][0])
            self.assertIs(regions[3][0][-1], regions[2][1][0])

    def test_views_updates_and_outputs_see_eagers_strides(self):
        first, second = (nn.Conv2d(n, 8, 3, padding=1, device=DEVICE) for n in (3, 8))
        grouped = nn.ConvTranspose2d(16, 8, 2, 2, groups=2, device=DEVICE)

        def function(x, state):
            y = first(x).relu()
            z = second(functional.group_norm(y, 2)).tanh()
            state.add_(z)
            up = grouped(torch.cat([y, z], 1))
            return y, z, z.view(2, -1), up[:, 1:], up.as_strided((4, 5), (7, 1)) * 2, z.mT + y.mT

        x, states = images(), torch.zeros(2, 2, 8, 12, 20, device=DEVICE)
        compiled = self.compile(function)
        got = compiled(x, states[0])
        torch.testing.assert_close(got, function(x, states[1]), check_stride=True)
        torch.testing.assert_close(states[0], states[1])
        self.assertEqual(got[1].data_ptr(), got[2].data_ptr())
        self.assertTrue(is_channels_last(regions_of(compiled, x, states[0])[1][0][0]))

    def test_a_lone_convolution_keeps_its_layout(self):
        model = nn.Sequential(normed(3, 8, 3), nn.ReLU()).to(DEVICE).eval()
        ((_, (result,)),) = regions_of(self.compile(model), images())
        self.assertTrue(result.is_contiguous())


class Tails(Compiling):
    def test_each_convolution_has_its_whole_tail_and_one_result_under_autocast(self):
        model, x = Residual().to(DEVICE).eval(), images()
        exact, compiled = model(x), self.compile(model)
        with torch.autocast(DEVICE, torch.bfloat16):
            regions = regions_of(compiled, x)
            self.assertLess((compiled(x) - exact).norm(), 1.25 * (model(x) - exact).norm())
        self.assertEqual([[r.dtype for r in results] for _, results in regions], [[torch.bfloat16]] * 4)
        # x, the weight, a scale, a shift, and perhaps a residual.
        self.assertEqual([len(tensors) for tensors, _ in regions], [4, 5, 4, 5])
        self.assertEqual(self.plans[0].count("Relu"), 3)

    def test_a_batch_norm_needs_no_parameters_and_no_images(self):
        model = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16, affine=False)).to(DEVICE)
        x = torch.randn(32, 8, device=DEVICE)
        model(x)
        torch.testing.assert_close(self.compile(model.eval())(x), model(x))

    def test_what_no_engine_could_run_is_left_to_inductor(self):
        up, down = nn.Linear(16, 32, device=DEVICE), nn.Linear(32, 16, device=DEVICE)

        def block(x):
            y = down(functional.gelu(up(x))).tanh()
            return functional.layer_norm(y + x, (16,))

        x = torch.randn(2, 4, 16, device=DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16):
            compiled = self.compile(block)
            regions = regions_of(compiled, x)
            torch.testing.assert_close(compiled(x), block(x), atol=0.02, rtol=0.02)
        self.assertEqual([[r.dtype for r in results] for _, results in regions], [[torch.bfloat16]] * 2)
        self.assertIn("fused linear: Gelu(y) ->", self.plans[0])
        self.assertIn("fused linear: Tanh(y) ->", self.plans[0])
        self.assertIn("left add: an engine writes one result", self.plans[0])

    def test_a_tail_ends_where_its_value_is_needed_elsewhere(self):
        def function(x, weight, gate):
            y = (x @ weight).relu()
            return y, y * gate.sigmoid()

        tensors = list(torch.randn(3, 8, 8, device=DEVICE))
        torch.testing.assert_close(self.compile(function)(*tensors), function(*tensors))
        self.assertIn("fused linear: Relu(y) ->", self.plans[0])

    def test_a_layer_without_a_tail_is_offered_to_the_engines(self):
        layer, x = nn.Linear(16, 16, device=DEVICE), torch.randn(2, 4, 16, device=DEVICE)
        with self.assertRaisesRegex(Exception, "sm90_conv does not take this layer"):
            torch.compile(layer, backend="fusebench", options={"engine": "sm90_conv"})(x)


class Masks(Compiling):
    def keeps(self, make_mask):
        """Whether attention keeps that mask, having checked its result."""
        kept = []

        def backend(module, _examples):
            drop_empty_masks(module)
            for node in filter(is_attention, module.graph.nodes):
                kept.append(any(given is not None for given in (*node.args[3:], *node.kwargs.values())))
            return module.forward

        def function(q):
            mask = make_mask(torch.arange(8, device=DEVICE), q)
            y = functional.scaled_dot_product_attention(q, q, q, attn_mask=mask)
            return functional.scaled_dot_product_attention(y, q, q, mask)

        torch._dynamo.reset()
        q = torch.randn(2, 2, 8, 8, device=DEVICE)
        torch.testing.assert_close(torch.compile(function, backend=backend, fullgraph=True)(q), function(q))
        self.assertIn(kept, ([True, True], [False, False]))
        return kept[0]

    def test_one_that_masks_nothing_is_dropped(self):
        self.assertFalse(self.keeps(lambda i, q: (i[None, None, :, None] >= 0).expand(2, -1, 8, 8)))
        self.assertFalse(self.keeps(lambda i, q: torch.zeros(8, 8, device=DEVICE)))

    def test_any_other_stays(self):
        def written(i, q):
            mask = torch.ones(8, 8, dtype=torch.bool, device=DEVICE)
            mask[:, 0].zero_()
            return mask

        self.assertTrue(self.keeps(written))
        self.assertTrue(self.keeps(lambda i, q: i[:, None] >= i))
        self.assertTrue(self.keeps(lambda i, q: (i[:, None] - i).to(torch.float32)))
        self.assertTrue(self.keeps(lambda i, q: q > -100))

    def test_the_backend_drops_it(self):
        def function(q):
            mask = (torch.arange(8, device=DEVICE)[:, None] >= 0).expand(8, 8)
            return functional.scaled_dot_product_attention(q, q, q, mask)

        q = torch.randn(2, 2, 8, 8, device=DEVICE)
        torch.testing.assert_close(self.compile(function)(q), function(q))
        self.assertRegex(self.plans[0], r"^left _scaled_dot_product_\w+: [^\n]*$")


if __name__ == "__main__":
    unittest.main()
