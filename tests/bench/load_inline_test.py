"""Candidates that compile CUDA with load_inline, each with a fault that generated kernels really have."""

import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor
from string import Template

from support import BUILD, LOAD_INLINE, FilesTest

SKIPPED = 77

PROBLEM = """
import torch

class Model(torch.nn.Module):
    def forward(self, x):
        return torch.nn.functional.hardtanh(x)

def get_inputs():
    return [torch.rand(8, 16, 33, 35)]

def get_init_inputs():
    return []
"""

CANDIDATE = Template(
    LOAD_INLINE
    + '''
import os, torch

CUDA = """
#include <cstdint>
#include <cuda_runtime.h>
__global__ void kernel(const float* x, float* y, int64_t count) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) y[i] = $formula;
}
void launch(const float* x, float* y, int64_t count, cudaStream_t stream) {
  kernel<<<(count + 255) / 256, 256, 0, stream>>>(x, y, count);
}
"""
CPP = """
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/library.h>
void launch(const float* x, float* y, int64_t count, cudaStream_t stream);
at::Tensor clamp(const at::Tensor& given) {
  const at::Tensor x = $layout;
  const at::Tensor y = at::empty(x.sizes(), x.options());
  launch(x.data_ptr<float>(), y.data_ptr<float>(), x.numel(), c10::cuda::getCurrentCUDAStream());
  return $result;
}
TORCH_LIBRARY(mine, library) { library.def("clamp", clamp); }
"""
os.environ["TORCH_CUDA_ARCH_LIST"] = $architecture
load_inline("mine", CPP, CUDA, is_python_module=False, **lean)

class Clamp(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        context.save_for_backward(x)
        return torch.ops.mine.clamp(x)

    @staticmethod
    def backward(context, upstream):
        (x,) = context.saved_tensors
        return torch.where((x <= -1) | (x >= 1), 0, upstream)

class ModelNew(torch.nn.Module):
    def forward(self, x):
        return $call
'''
)
RIGHT = {
    "formula": "x[i] < -1 ? -1 : (x[i] > 1 ? 1 : x[i])",
    "layout": "given.contiguous()",
    "result": "y",
    "architecture": '"%d.%d" % torch.cuda.get_device_capability()',
    "call": "Clamp.apply(x)",
}
CHANNELS_LAST = "given.is_contiguous(at::MemoryFormat::ChannelsLast) ? given : given.contiguous()"

# What differs from the right one, and for each pass the status and the words of a finding.
CANDIDATES = {
    "right": ({}, {"forward": ("ok", ""), "backward": ("ok", "")}),
    "undefined": (
        {"result": "at::Tensor()", "call": "torch.ops.mine.clamp(x)"},
        {"forward": ("wrong", "output:")},
    ),
    "sm_80_only": ({"architecture": '"8.0"'}, {"forward": ("error", "no kernel image")}),
    "swallows_nan": ({"formula": "fminf(fmaxf(x[i], -1), 1)"}, {"forward": ("wrong", "nonfinite:")}),
    "channels_last": ({"layout": CHANNELS_LAST}, {"forward": ("wrong", "layout:")}),
    "no_gradient": (
        {"call": "torch.ops.mine.clamp(x.detach())"},
        {"forward": ("ok", ""), "backward": ("wrong", "gradient:")},
    ),
}


class LoadInline(FilesTest):
    def judge(self, name, direction):
        flags = ["--problem=problem.py", f"--candidate={name}.py", "--device=cuda", f"--pass={direction}"]
        flags.append("--checks=all,-control")  # the calls share the GPU
        return self.call(*flags, report=f"{name}-{direction}.json")

    def test_each_gets_its_verdict(self):
        import torch

        self.write("problem.py", PROBLEM)
        for name, (changes, _) in CANDIDATES.items():
            self.write(f"{name}.py", CANDIDATE.substitute(RIGHT | changes))
        calls = [(name, direction) for name, (_, verdicts) in CANDIDATES.items() for direction in verdicts]
        with ThreadPoolExecutor(len(calls)) as pool:
            results = list(pool.map(lambda call: self.judge(*call), calls))
        for index, (name, direction) in enumerate(calls):
            with self.subTest(name=name, direction=direction):
                done = results[index]
                self.assertIn(name, done.cases, done.stderr)
                runs_here = name == "sm_80_only" and torch.cuda.get_device_capability()[0] == 8
                self.expect(done.cases[name], *(("ok", "") if runs_here else CANDIDATES[name][1][direction]))


if __name__ == "__main__":
    cases = subprocess.run(
        [BUILD / "bench_all", "--benchmark_list_tests"], capture_output=True, text=True, check=True
    )
    if "/cuda/" not in cases.stdout:
        print("skipped: no usable GPU")
        sys.exit(SKIPPED)
    unittest.main()
