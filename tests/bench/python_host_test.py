"""The parts of the Python worker, in one process."""

import os
import sys
import unittest
from pathlib import Path
from unittest import mock

import torch
from support import BUILD, EXAMPLES, FilesTest
from torch import nn

sys.path.insert(0, str(BUILD / "python"))

from fusebench_host import building, errors, files, large_draws, modules, parameters, patches


class Original(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 4)
        self.bias = nn.Parameter(torch.randn(4))

    def forward(self, x):
        return self.layer(x).relu() - self.bias


class Holder(nn.Module):
    def __init__(self, compute, **tensors):
        super().__init__()
        self.compute = compute
        for name, tensor in tensors.items():
            setattr(self, name, nn.Parameter(tensor.detach().clone(memory_format=torch.contiguous_format)))

    def forward(self, x):
        return self.compute(self, x)


class Parameters(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.original = Original()

    def pair(self, candidate):
        return parameters.pair_up(
            modules.slots_of(self.original), modules.slots_of(candidate), lambda _: False
        )

    def expect_same(self, candidate):
        pairing = self.pair(candidate)
        self.assertEqual(pairing.doubt, "")
        x = torch.randn(3, 4)
        for parameter in self.original.parameters():
            parameter.data += 1
        state = [slot.tensor for slot in modules.slots_of(self.original)]
        torch.testing.assert_close(
            modules.as_function(candidate, [x], pairing.bindings)([x, *state])[0], self.original(x)
        )

    def test_a_large_tensor_follows_the_seed_on_any_number_of_threads(self):
        def drawn(threads, make):
            torch.manual_seed(0)
            with mock.patch.object(torch, "get_num_threads", lambda: threads), large_draws.LargeDraws():
                return make(large_draws.LEAST_ELEMENTS), torch.rand(3)

        large, later = drawn(1, torch.randn)
        torch.testing.assert_close(drawn(3, lambda size: torch.empty(size).normal_()), (large, later))
        self.assertAlmostEqual(large.std().item(), 1, places=2)
        self.assertFalse(torch.equal(*large.split(large_draws.PART_ELEMENTS)[:2]))

    def test_names_decide_when_the_draws_differ(self):
        self.expect_same(Original())

    def test_values_decide_when_the_names_mislead(self):
        layer = self.original.layer
        tensors = {"weight": layer.weight, "bias": layer.bias, "shift": self.original.bias}
        self.expect_same(Holder(lambda m, x: (x @ m.weight.t() + m.bias).relu() - m.shift, **tensors))

    def test_a_transposed_or_reshaped_tensor_keeps_its_form(self):
        layer = self.original.layer
        tensors = {"w": layer.weight.t(), "b": layer.bias[:, None], "c": self.original.bias}
        self.expect_same(Holder(lambda m, x: (x @ m.w + m.b[:, 0]).relu() - m.c, **tensors))

    def test_what_cannot_be_paired_is_said(self):
        doubt = self.pair(Holder(None, packed=torch.randn(5, 4), bias=self.original.bias)).doubt
        self.assertRegex(doubt, "layer.weight, layer.bias.*packed")

    def test_a_parameter_that_was_left_out_is_no_excuse(self):
        self.assertEqual(self.pair(Holder(None, weight=self.original.layer.weight)).doubt, "")


class Patches(unittest.TestCase):
    def test_hold_for_the_candidate_alone(self):
        x, layer = torch.tensor([-1.0]), nn.Identity()

        def seen():
            return torch.relu(x).item(), (x + 1).item(), layer(x).item(), torch.get_default_dtype()

        before = seen()
        guard = patches.PatchGuard(also=[])
        torch.relu = torch.abs
        torch.Tensor.__add__ = torch.Tensor.mul
        nn.modules.module.register_module_forward_hook(lambda *_: x * 5)
        torch.set_default_dtype(torch.float64)
        for _ in range(2):
            guard.enter_candidate()
            self.assertEqual(seen(), (1, -1, -5, torch.float64))
            guard.restore()
            self.assertEqual(seen(), before)

    def test_a_replaced_kernel_is_refused(self):
        guard = patches.PatchGuard(also=[])
        library = torch.library.Library("aten", "IMPL")
        library.impl("erfinv", lambda x: x, "XLA")
        self.assertRaisesRegex(errors.UserError, "aten/erfinv", guard.require_same_kernels)


class Files(FilesTest):
    def test_set_reaches_derived_values_and_shapes(self):
        path = self.write("sizes.py", "a = b = 8\nc: int = a * 2\nshape = (4,)\nd, e = c + b, 1\n")
        module = files.run_file(path, "sizes", {"a": "3", "shape": "5", "e": "2"})
        self.assertEqual(
            (module.a, module.b, module.c, module.shape, module.d, module.e), (3, 8, 6, (5,), 14, 2)
        )

    def test_set_gives_floats_and_whole_shapes(self):
        path = self.write("values.py", "eps = 0.1\ndim = 1\nshape = (4,)\nwidths = [1, 2]\nkernel = 3\n")
        given = {"eps": "1e-05", "dim": "-1", "shape": "2x3x4", "widths": "0x9", "kernel": "3x5"}
        module = files.run_file(path, "values", given)
        self.assertEqual([getattr(module, name) for name in given], [1e-5, -1, (2, 3, 4), [0, 9], (3, 5)])

    def test_only_a_convolution_defaults_to_tf32(self):
        found = {
            path.stem: files.ProblemFile(path).uses_cudnn for path in (EXAMPLES / "problems").glob("*.py")
        }
        self.assertEqual(
            found, {"hardtanh": False, "linear_relu_divide": False, "conv_transpose_subtract_tanh": True}
        )

    def test_bad_files_are_named(self):
        problem = self.write("problem.py", "class Model: pass\n")
        self.assertRaisesRegex(errors.UserError, "get_inputs, get_init_inputs", files.ProblemFile, problem)
        self.assertRaisesRegex(
            errors.UserError, "UTF-16", files.parse, self.write("wide.py", "x = 1", encoding="utf-16")
        )
        self.write("empty/notes.txt", "")
        twins = [str(self.write(f"{folder}/kernel.py", "")) for folder in "ab"]
        self.assertRaisesRegex(
            errors.UserError, "both be named kernel", files.find_candidates, twins, problem
        )
        self.assertRaisesRegex(
            errors.UserError, "no .py file", files.find_candidates, [str(self.folder / "empty")], problem
        )

    def test_each_file_builds_in_its_own_folder_which_no_dead_build_blocks(self):
        def folder_of(path):
            with (
                mock.patch.dict(os.environ, TORCH_EXTENSIONS_DIR=str(self.folder)),
                building.build_folder(path),
            ):
                return Path(os.environ["TORCH_EXTENSIONS_DIR"])

        first, second = self.write("first.py", ""), self.write("second.py", "")
        self.assertNotEqual(folder_of(first), folder_of(second))
        lock = self.write(folder_of(first) / "extension" / "lock", "")
        self.assertEqual(folder_of(first), lock.parents[1])
        self.assertFalse(lock.exists())

    def test_only_the_cause_says_that_a_file_needs_cuda(self):
        self.assertTrue(errors.wants_cuda("AssertionError\nat c.py:3: assert x.is_cuda"))
        self.assertTrue(errors.wants_cuda("ValueError: needs a CUDA tensor\nat c.py:3: check(x)"))
        self.assertFalse(errors.wants_cuda("NameError: g\nat c.py:3: return f(x) if x.is_cuda else g(x)"))

    def test_a_compile_error_keeps_the_lines_that_matter(self):
        noise = "ninja says much\n" * 100
        cause = "main.cpp:3:1: error: no 'y'\n  y = 1;\n"
        log = f"Error building extension 'k': [1/2] c++ -c main.cpp\n{noise}{cause}{noise}"
        text = errors.describe(RuntimeError(log), None)
        self.assertIn(cause, text)
        self.assertLess(len(text), 200)


if __name__ == "__main__":
    unittest.main()
