"""Pooling, reductions and norms through the backend, on a GPU."""

import copy
import sys
import unittest

import fusebench
import torch
from fusebench_host.backend import Backend, compile_fused
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.ConvTranspose3d(3, 12, 3, 2, 1), nn.BatchNorm3d(12)
        self.groups, self.last = nn.GroupNorm(3, 12), nn.RMSNorm(12)

    def forward(self, x):
        x = self.groups(functional.avg_pool3d(torch.tanh(self.norm(self.conv(x))), 2))
        pooled = functional.layer_norm(x.amax(2), x.shape[-1:]).softmax(1).mean((2, 3))
        return self.last(pooled + x.flatten(2).logsumexp(2))


class Clusters(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        torch.backends.cudnn.allow_tf32 = False
        self.plain = Block().cuda()
        self.model, self.plans = copy.deepcopy(self.plain), []
        self.fused = compile_fused(self.model, self.plans)
        self.x = torch.randn(4, 3, 5, 7, 9, device="cuda")

    def test_results_and_buffers_are_eagers(self):
        with torch.no_grad():
            for _ in range(2):
                torch.testing.assert_close(self.fused(self.x), self.plain(self.x), rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(self.model.state_dict(), self.plain.state_dict())
        self.assertEqual(self.plans[0].count("Moments over"), 3, self.plans[0])

    def test_gradients_are_eagers(self):
        upstream = torch.randn(4, 12, device="cuda")
        for network in (self.fused, self.plain):
            network(self.x).backward(upstream)
        for ours, theirs in zip(self.model.parameters(), self.plain.parameters(), strict=True):
            torch.testing.assert_close(ours.grad, theirs.grad, rtol=1e-3, atol=1e-4)

    def test_changing_sizes_are_left_to_eager(self):
        compiled = torch.compile(
            self.model, backend=fusebench.backend, dynamic=True, options={"rest": "eager"}
        )
        with torch.no_grad():
            for x in (self.x, self.x[:3]):
                torch.testing.assert_close(compiled(x), self.plain(x), rtol=1e-4, atol=1e-4)


def peak_bytes(function, x):
    torch.cuda.reset_peak_memory_stats()
    function(x)
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()


class LinearSinks(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        self.plans = []

    @torch.no_grad()
    def test_the_logits_of_sequences_never_reach_memory(self):
        head, x = nn.Linear(64, 4000).cuda(), torch.randn(16, 500, 64, device="cuda")
        fused = compile_fused(lambda tokens: head(tokens).logsumexp(-1), self.plans)
        logits = head(x)
        torch.testing.assert_close(fused(x), logits.logsumexp(-1))
        self.assertIn("fused linear; Exponentials", self.plans[0])
        self.assertLess(peak_bytes(fused, x), logits.nbytes / 4)

    @torch.no_grad()
    def test_a_norm_takes_no_more_memory_than_eager_and_its_arguments(self):
        block = nn.Sequential(nn.Linear(1024, 4096), nn.BatchNorm1d(4096)).cuda()
        x = torch.randn(32768, 1024, device="cuda")
        fused = compile_fused(block, self.plans)
        torch.testing.assert_close(fused(x), block(x), rtol=1e-4, atol=1e-4)
        self.assertIn("fused linear; Moments", self.plans[0])
        self.assertLessEqual(peak_bytes(fused, x), peak_bytes(block, x) + x.nbytes + block[0].weight.nbytes)


class Stem(nn.Module):
    """Two sinks, a value that the first shares with a mean, and work for Inductor and a linear layer."""

    def __init__(self):
        super().__init__()
        self.first, self.norm = nn.Conv2d(3, 16, 3), nn.BatchNorm2d(16)
        self.second, self.head = nn.Conv2d(16, 16, 3), nn.Linear(16, 8)

    def forward(self, x):
        x = functional.max_pool2d(self.norm(self.first(x)).relu(), 2)
        beside = x.mean((2, 3)).tanh()
        x = self.second(x).softmax(1).amax((2, 3))
        return functional.gelu(self.head(x * beside)).cumsum(1)


class SinksUnderInductor(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(1)
        torch._dynamo.reset()
        torch.backends.cudnn.allow_tf32 = True
        self.plain = Stem().cuda()
        self.model, self.plans = copy.deepcopy(self.plain), []
        self.fused = torch.compile(self.model, backend=Backend(self.plans))
        self.x = torch.randn(32, 3, 130, 130, device="cuda")

    def test_results_and_buffers_are_eagers(self):
        with torch.no_grad():
            for _ in range(2):
                torch.testing.assert_close(self.fused(self.x), self.plain(self.x), rtol=2e-3, atol=2e-3)
        torch.testing.assert_close(self.model.state_dict(), self.plain.state_dict(), rtol=2e-3, atol=1e-4)
        sinks, rest = self.plans
        self.assertEqual(sinks.count("by sm90_box"), 2, sinks)
        self.assertIn("fused linear", rest)

    def test_autocast_keeps_eagers_dtype(self):
        with torch.no_grad(), torch.autocast("cuda", torch.bfloat16):
            torch.testing.assert_close(self.fused(self.x), self.plain(self.x), rtol=3e-2, atol=3e-2)
        self.assertIn("by sm90_box", self.plans[0])

    def test_training_is_left_to_inductor(self):
        self.fused(self.x).sum().backward()
        self.assertIsNotNone(self.model.first.weight.grad)
        self.assertNotIn("Moments", "".join(self.plans))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("skipped: no CUDA device")
        sys.exit(77)
    unittest.main()
