"""The object that the C++ worker calls for everything that is Python's. Each worker has its own."""

from __future__ import annotations

import importlib
import os
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from types import TracebackType

import torch
from torch import Tensor, nn

from . import native
from .arrangement import Arrangement
from .backend import NO_LIMITS, compile_fused, why_unsupported
from .building import build_folder, defines_a_kernel, may_compile_when_called, watch_builds
from .compiled import OneSignature, compile_builtin, compile_statically
from .errors import SkipError, UserError, describe, readable, wants_cuda
from .files import FUSED, TORCH_COMPILE, ProblemFile, constructing, find_candidates, load_candidate, required
from .modules import Binding, Forward, Reader, as_function, outputs_of, slots_of
from .parameters import Pairing, pair_up
from .parcels import SUFFIX
from .patches import PatchGuard
from .preload import preload
from .profiling import Kernel, profile_call
from .reference import Reference
from .widening import widened

HALF_DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
ABOUT_SIZES = "Using a target size|.*degrees of freedom is <= 0"


class Host:
    def __init__(self, in_process: bool = False) -> None:
        self.in_process = in_process
        self.file: ProblemFile | None = None
        self.device = ""
        self.compile_depth = 0
        self.guards: list[PatchGuard] = []
        self.one_signature = OneSignature()
        # Read when the case ends.
        self.plans: list[str] = []
        self.mode = ""
        self.doubt = self.hint = ""
        self.notes: dict[str, str] = {}
        self.misarranged = ""

    def fork(self, for_a_case: bool, compiles: bool, stands_by: bool) -> int:
        if for_a_case:
            preload(compiler=compiles, triton=stands_by)
        os.environ["FUSEBENCH_WORKER"] = "1"
        return os.fork()

    def warm_up(self) -> None:
        with suppress(Exception):
            torch.rand(8, device="cuda").add_(torch.randn(8, device="cuda"))
            triton = importlib.import_module("triton")
            backend = triton.compiler.make_backend(triton.runtime.driver.active.get_current_target())
            backend.hash()
            backend.parse_options({}).hash()

    def connect(self, say_compiling: Callable[[str], None], resume: Callable[[], None], seed: int) -> None:
        self.say_compiling, self.resume, self.seed = say_compiling, resume, seed

    def open_problem(self, problem: bytes, candidates: list[bytes], given_baseline: bytes) -> ProblemFile:
        baseline = os.fsdecode(given_baseline)
        if baseline not in ("", TORCH_COMPILE) and not Path(baseline).is_file():
            raise UserError(f"--baseline: {baseline} is neither a file nor {TORCH_COMPILE}")
        self.baseline_path = None if baseline == TORCH_COMPILE else Path(baseline).absolute()
        self.file = ProblemFile(Path(os.fsdecode(problem)))
        self.candidates = find_candidates(map(os.fsdecode, candidates), self.file.path)
        return self.file

    def begin_case(self, device: str, precision: str, sizes: dict[str, str], candidate: str) -> None:
        self.device, self.precision, self.sizes, self.candidate_name = device, precision, sizes, candidate

    def problem(self) -> Reference:
        assert self.file is not None
        try:
            self.original = Reference(self.file, self.sizes, self.device, self.seed)
        except Exception as error:
            raise SkipError(
                f"the problem cannot be set up: {describe(error, error.__traceback__)}"
            ) from error
        # The reference has run on the user's sizes. From here on, these are about the checker's.
        warnings.filterwarnings("ignore", ABOUT_SIZES, UserWarning)
        self.mode = "train" if self.original.training else "eval"
        self.notes = self.original.notes
        return self.original

    def ask_problem(self, function: Callable[..., object], *arguments: object) -> object:
        try:
            return function(*arguments)
        except Exception as error:
            raise SkipError(
                f"the problem's own code fails: {describe(error, error.__traceback__)}"
            ) from error

    def reference(self) -> Forward:
        return self.original.function()

    def oracle(self) -> Forward:
        return widened(self.original.function())

    def candidate(self) -> Forward:
        if self.candidate_name == FUSED and self.candidates[FUSED] is None:
            return self.with_first_call(self.fused_reference(), FUSED)
        forward, pairing = self.load(
            self.candidates[self.candidate_name], "fusebench_candidate", self.strict_reader()
        )
        self.doubt, self.hint = pairing.doubt, pairing.hint
        if pairing.remark:
            self.notes.setdefault("parameters", pairing.remark)
        return forward

    def strict_reader(self) -> Reader:
        """Looks at the first result alone, so that no timed call pays for it."""
        expected = self.original.arrangement

        def read(result: object) -> list[Tensor | None]:
            nonlocal expected
            if expected is not None:
                self.misarranged, expected = expected.objection_to(Arrangement.of(result)), None
            return [None] if self.misarranged else outputs_of(result)

        return read

    def fused_reference(self) -> Forward:
        if why := why_unsupported():
            raise SkipError(why)
        # For the life of this worker: changing them around each call would double its time on the host.
        for name, limit in NO_LIMITS.items():
            setattr(torch._dynamo.config, name, limit)
        with suppress(AttributeError):  # Only newer versions mark each call for the profiler.
            torch._dynamo.config.record_runtime_overhead = False
        plans: list[str] = []
        forward = self.original.function(compile_fused(self.original.model, plans))

        def call(tensors: Sequence[Tensor]) -> list[Tensor | None]:
            outputs = forward(tensors)
            self.plans = self.plans or plans.copy()  # of the first call, which has the timed sizes
            return outputs

        return call

    def plan(self) -> str:
        return "\n".join(self.plans)

    def baseline(self) -> Forward:
        return self.load(self.baseline_path, "fusebench_baseline")[0]

    def compiled_builtin(self, reference: Callable[[Sequence[Tensor]], list[Tensor]]) -> Forward:
        return self.with_first_call(self.one_signature.restrict(compile_builtin(reference)), TORCH_COMPILE)

    def compiled_baseline(self, reference: Callable[[Sequence[Tensor]], list[Tensor]]) -> Forward:
        return self.with_first_call(compile_builtin(reference), TORCH_COMPILE)

    def undo_changes(self) -> None:
        for guard in self.guards:
            guard.restore()

    def profile(self, call: Callable[[], None]) -> list[Kernel]:
        kernels, self.has_own_kernel = profile_call(call, on_gpu=self.device == "cuda")
        return kernels

    def why_library_only(self) -> str:
        path = self.candidates[self.candidate_name]
        if self.has_own_kernel or path is None:
            return ""
        unused = "defines a kernel but never launches it, and " if defines_a_kernel(path) else ""
        return f"the candidate {unused}only calls PyTorch and the libraries behind it"

    def explain(self, error: BaseException, trace: TracebackType | None) -> tuple[bool, str]:
        """Whether the case is skipped, and why it stopped."""
        if isinstance(error, SystemExit) and not self.in_process:
            if error.code is not None and not isinstance(error.code, int):
                print(error.code, file=sys.stderr, flush=True)
            os._exit(error.code if isinstance(error.code, int) else int(error.code is not None))
        text = describe(error, trace)
        if isinstance(error, SkipError):
            return True, text
        if self.device == "cpu" and wants_cuda(text):
            return True, f"the file needs CUDA, and this case is on the CPU: {text}"
        return False, text

    @contextmanager
    def compiling(self, what: str) -> Iterator[None]:
        self.say_compiling(readable(what))
        self.compile_depth += 1
        try:
            yield
        finally:
            self.compile_depth -= 1
            # An exit ends the worker, whose last stage the report names.
            if self.compile_depth == 0 and sys.exc_info()[0] is not SystemExit:
                self.resume()

    def load(self, path: Path | None, module_name: str, read: Reader = outputs_of) -> tuple[Forward, Pairing]:
        """A file's model or else the compiled reference, and how it got the reference's parameters."""
        original = self.original
        if path is None:
            compiled = original.function(compile_statically(original.model))
            return self.with_first_call(self.one_signature.restrict(compiled), TORCH_COMPILE), Pairing([], "")
        is_parcel = path.suffix == SUFFIX
        if not is_parcel:
            watch_builds(path, self.compiling)
        guard = PatchGuard(also=[original.module, type(original.model)])
        self.guards.append(guard)
        with (
            self.compiling(f"loading {path.stem if is_parcel else path.name}"),
            nullcontext() if is_parcel else build_folder(path),
        ):
            model_class = required(load_candidate(path, module_name, self.sizes, original.module), "ModelNew")
            with nullcontext() if is_parcel else self.compiling(constructing(path)):
                model = original.construct(model_class)
        guard.require_same_kernels()
        guard.restore()
        pairing = self.adopt(model, is_parcel) if isinstance(model, nn.Module) else Pairing([], "")
        # A function may read the reference's own module.
        shared = [Binding(index, slot) for index, slot in enumerate(original.slots)] if is_parcel else []
        forward = as_function(model, original.arguments, shared + pairing.bindings, read)

        def patched(tensors: Sequence[Tensor]) -> list[Tensor | None]:
            guard.enter_candidate()
            return forward(tensors)

        return (
            self.with_first_call(patched, path.stem) if may_compile_when_called(path) else patched
        ), pairing

    def adopt(self, model: nn.Module, is_parcel: bool) -> Pairing:
        """Gives a candidate the reference's parameters, device, precision and mode."""
        slots = slots_of(model)
        # Modules that were given as they are have no seed, and their buffers may have been trained.
        is_formula = self.original.is_unsaved if is_parcel else self.original.is_seedless
        with torch.no_grad():
            pairing = pair_up(self.original.slots, slots, is_formula)
        if len(pairing.bindings) < len(slots) or not self.in_process:
            model.to(device=self.device, dtype=HALF_DTYPES.get(self.precision))
        if not self.original.training:
            model.eval()
        return pairing

    def with_first_call(self, forward: Forward, name: str) -> Forward:
        """Triton and torch.compile compile in the first call, which gets the deadline for compiling."""
        called = False

        def call(tensors: Sequence[Tensor]) -> list[Tensor | None]:
            nonlocal called
            if called:
                return forward(tensors)
            called = True
            with self.compiling(f"making the first call of {name}"):
                return forward(tensors)

        return call


def main(arguments: list[str]) -> int:
    return native.run(list(map(os.fsencode, arguments)), Host())
