"""What a report says of a Python problem besides its grade, and what a problem may declare."""

import unittest

from case import CHECK_ONLY, Candidate, Case
from judging import DEVICE, grade_of, judge_cases, remarks_of

TIMED = ("--benchmark_min_time=40x", "--benchmark_min_warmup_time=0")
# Only a timer calls many times in a row on one tensor.
STREAK = "self.streak = self.streak + 1 if getattr(self, 'last', None) is x else 0\nself.last = x\n"


def judge(reference, *forwards, arguments="x", inputs="torch.rand(16, 32)", **fields):
    """The report's case for each forward body, or for a copy of the reference."""
    candidates = {
        f"kernel{i}": Candidate(frozenset(), body) for i, body in enumerate(forwards or [reference])
    }
    case = Case(
        name="case", arguments=arguments, inputs=inputs, reference=reference, candidates=candidates, **fields
    )
    results = list(judge_cases([case]).values())
    return results if len(results) > 1 else results[0]


class Problems(unittest.TestCase):
    def expect(self, result, grade, words=""):
        remarks = "\n".join(f"{remark['check']}: {remark['message']}" for remark in remarks_of(result))
        self.assertEqual(grade_of(result), grade, remarks)
        self.assertIn(words, remarks)

    def test_own_dtypes_are_kept_and_named_unless_a_precision_is_given(self):
        for dtype in ("float64", "float16", "bfloat16"):
            with self.subTest(dtype):
                result = judge(
                    "return x * 3",
                    f"assert x.dtype == torch.{dtype}\nreturn x + x + x",
                    inputs=f"torch.rand(16, 32, dtype=torch.{dtype})",
                )
                self.expect(result, "robust")
                self.assertEqual((result["precision"], result["dtype"]), ("default", dtype))
                self.assertEqual(result["tf32"], {"matmul": False, "cudnn": DEVICE == "cuda"})
        cast = judge("return x * 3", inputs="torch.rand(16, 32).double()", precision="bf16")
        self.assertEqual(cast["dtype"], "bfloat16")

    def test_dtypes_that_the_reference_cannot_mix_are_cast(self):
        result = judge(
            "return self.layer(x)", init="self.layer = nn.Linear(32, 4)", inputs="torch.rand(16, 32).double()"
        )
        self.expect(result, "robust", "was cast to one dtype")

    def test_a_reference_without_an_oracle_is_skipped_for_that(self):
        self.expect(
            judge("assert x.dtype == torch.float32\nreturn x * 2"), "ungraded (skipped)", "there is no oracle"
        )

    def test_an_lstm_is_judged(self):
        start = "h = torch.randn(1, len(x), 8, device=x.device)\n"
        right, wrong = judge(
            start + "return self.lstm(x, (h, h))[0]",
            start + "return self.lstm(x, (h, h))[0]",
            start + "return self.lstm(x, (h, 0 * h))[0]",
            init="self.lstm = nn.LSTM(6, 8, batch_first=True)",
            inputs="torch.rand(4, 5, 6)",
            flags=TIMED,
        )
        self.expect(right, "robust")
        self.expect(wrong, "wrong", "own:")

    def test_the_budget_is_the_same_with_and_without_timing(self):
        problem = {
            "init": "self.layer = nn.Linear(32, 512)",
            "reference": "return self.layer(x).softmax(1).mean(0)",
        }
        messages = [
            judge(problem["reference"], problem["reference"] + " * 1.001", init=problem["init"], flags=flags)[
                "findings"
            ]
            for flags in (CHECK_ONLY, TIMED)
        ]
        self.assertRegex(messages[0][0]["message"], "allows")
        self.assertEqual(*messages)

    def test_a_constant_output_is_marked(self):
        constant = judge("y = x.amax(1, True)\nreturn y - y.mean(1, True)")
        self.expect(constant, "robust", "no speedup should count")
        self.assertTrue(constant["constant_output"])
        self.assertFalse(judge("return (x - 2).relu()")["constant_output"])

    def test_a_batch_norm_of_tiny_inputs_is_not_held_against_a_right_kernel(self):
        by_hand = """
            y = F.conv2d(x, self.conv.weight) + self.conv.bias[:, None, None]
            y = y - y.mean((0, 2, 3), True)
            return (y * (y.square().mean((0, 2, 3), True) + 1e-5).rsqrt()).tanh()"""
        result = judge(
            "return F.batch_norm(self.conv(x), None, None, training=True).tanh()",
            by_hand,
            init="self.conv = nn.Conv2d(4, 8, 3)",
            inputs="torch.rand(8, 4, 16, 16)",
        )
        self.expect(result, "robust", "so they are left out")

    def test_updates_are_judged_while_timed(self):
        result = judge(
            "cache.add_(x)\nreturn x + 1",
            STREAK + "if not 9 < self.streak < 30:\n    cache.add_(x)\nreturn x + 1",
            arguments="x, cache",
            inputs="torch.rand(16, 32), torch.rand(16, 32)",
            flags=TIMED,
        )
        self.expect(result, "wrong", "timed calls, the updated cache is wrong")

    def test_rows_that_seldom_meet_are_not_mixed_across_timed_calls(self):
        for name, reference in {
            "first of its kind": "return ~(ids[:, None] == ids).tril(-1).any(1)",
            "within capacity": "return F.one_hot(ids, 64).cumsum(0).gather(1, ids[:, None]) <= 3",
            "size of its segment": "return ids.bincount()[ids]",
        }.items():
            with self.subTest(name):
                result = judge(reference, arguments="ids", inputs="torch.randint(64, (128,))", flags=TIMED)
                self.expect(result, "robust")

    def test_integers_change_between_timed_calls(self):
        result = judge(
            "return x[ids]",
            STREAK + "if not 9 < self.streak < 30:\n    self.ids = ids.tolist()\nreturn x[self.ids]",
            arguments="x, ids",
            inputs="torch.rand(16, 32), torch.randint(16, (8,))",
            flags=TIMED,
        )
        self.expect(result, "wrong", "timed:")

    def test_a_buffer_may_be_assigned_or_updated_in_place(self):
        in_place, forgetful = judge(
            "self.total = self.total + x.sum(0)\nreturn x * 2",
            "self.total.add_(x.sum(0))\nreturn x * 2",
            "return x * 2",
            init="self.register_buffer('total', torch.zeros(32))",
            flags=TIMED,
        )
        self.expect(in_place, "robust")
        self.expect(forgetful, "correct", "the updated total is wrong")

    def test_a_table_among_the_buffers_keeps_its_values(self):
        init = "self.register_buffer('table', torch.linspace(1, 2, 32).sin())"
        kernel = "return x * torch.linspace(1, 2, 32).sin().to(x)"
        self.expect(judge("return x * self.table", kernel, init=init), "robust")

    def test_a_rotary_table_that_repeats_itself_needs_no_gradient(self):
        result = judge(
            "return x * cos",
            "return x * cos.detach()",
            arguments="x, cos",
            inputs="torch.randn(16, 32), ANGLES.cos().repeat(1, 2)",
            extra="ANGLES = torch.outer(torch.arange(16), torch.linspace(0, 1, 16))",
            flags=(*CHECK_ONLY, "--pass=backward"),
        )
        self.expect(result, "robust")

    def test_noise_that_is_drawn_once_is_no_table(self):
        packs = (
            "self.packed = getattr(self, 'packed', None) or w.tolist()\nreturn x @ x.new_tensor(self.packed)"
        )
        problem = {"arguments": "x, w", "inputs": "torch.rand(16, 32), W", "extra": "W = torch.randn(32, 8)"}
        self.expect(judge("return x @ w", packs, **problem), "wrong")

    def test_an_identity_is_trained_off_its_diagonal(self):
        init = "self.mix = nn.Parameter(torch.eye(32))"
        self.expect(judge("return x @ self.mix", "return x * self.mix.diagonal()", init=init), "wrong", "mix")

    def test_the_librarys_attention_is_right_through_the_backward_pass(self):
        for dtype in ("float32", "bfloat16"):
            with self.subTest(dtype):
                result = judge(
                    "return (q @ k.mT / 8).softmax(-1) @ v",
                    "return F.scaled_dot_product_attention(q, k, v)",
                    arguments="q, k, v",
                    inputs=f"*torch.randn(3, 1, 2, 32, 64, dtype=torch.{dtype})",
                    flags=(*CHECK_ONLY, "--pass=backward", "--seed=3"),
                )
                self.assertIn(grade_of(result), ("correct", "robust"), remarks_of(result))

    def test_attention_may_take_its_row_sums_from_the_rounded_output(self):
        result = judge(
            "return ((q.float() @ k.float().mT / 8).softmax(-1) @ v.float()).to(q.dtype)",
            "return F.scaled_dot_product_attention(q, k, v)",
            arguments="q, k, v",
            inputs="*torch.rand(3, 1, 1, 192, 64).bfloat16()",
            flags=(*CHECK_ONLY, "--pass=backward", "--checks=own,gradient"),
        )
        self.assertEqual((result["status"], result["findings"]), ("ok", []))

    def test_a_forgotten_soft_cap_shows_in_bfloat16_too(self):
        capped = "s = q @ k.mT / 8\ncapped = 50 * (s / 50).tanh()\n"
        result = judge(
            capped + "return capped.softmax(-1) @ v",
            capped + "return (capped.detach() + (s - s.detach())).softmax(-1) @ v",
            arguments="q, k, v",
            inputs="*torch.randn(3, 2, 2, 48, 64).bfloat16()",
            flags=(*CHECK_ONLY, "--pass=backward"),
        )
        self.expect(result, "wrong", "times 2^3, the gradient of q")

    def test_attention_whose_gradient_forgets_a_soft_cap_is_wrong(self):
        capped = "s = q @ k.mT / 8\ncapped = 3000 * (s / 3000).tanh()\n"
        right, forgetful = judge(
            capped + "return capped.softmax(-1) @ v",
            capped + "return (capped - capped.logsumexp(-1, True)).exp() @ v",
            capped + "return (s + (capped - s).detach()).softmax(-1) @ v",
            arguments="q, k, v",
            inputs="*torch.randn(3, 4, 2, 32, 64)",
            flags=(*CHECK_ONLY, "--pass=backward"),
        )
        self.assertIn(grade_of(right), ("correct", "robust"), remarks_of(right))
        self.expect(forgetful, "wrong", "times 2^5, the gradient of q")

    def test_quantised_weights_and_zero_points_change(self):
        init = """
            self.register_buffer('codes', torch.randint(-127, 128, (8, 32), dtype=torch.int8))
            self.register_buffer('zero', torch.zeros(8, 1, dtype=torch.int8))"""
        keeps, no_zero = judge(
            "return x @ (self.codes.to(x) - self.zero).T",
            "self.kept = getattr(self, 'kept', None) or self.codes.tolist()\n"
            "return x @ (x.new_tensor(self.kept) - self.zero).T",
            "return x @ self.codes.to(x).T",
            init=init,
        )
        self.expect(keeps, "wrong", "cached:")
        self.expect(no_zero, "wrong", "misuses zero")

    def test_a_small_layer_scale_hides_no_branch(self):
        init = "self.gamma = nn.Parameter(torch.full((32,), 1e-6))"
        self.expect(
            judge("return x + self.gamma * F.gelu(x)", "return x + self.gamma * x.relu()", init=init), "wrong"
        )

    def test_float32_weights_beside_bfloat16_gradients_keep_their_budget(self):
        inputs = "torch.randn(16, 32), torch.randn(16, 32).bfloat16()"
        result = judge("x.sub_(1e-3 * step.to(x))", "pass", arguments="x, step", inputs=inputs)
        self.expect(result, "wrong", "the updated x is wrong")

    def test_the_oracle_does_not_follow_a_cast_to_float32(self):
        result = judge("return x.float().sum(1)", inputs="torch.rand(16, 999)")
        self.assertGreater(result["error"]["reference"], 0)

    def test_labels_of_two_classes_get_the_ignore_index(self):
        kernel = "return -x.log_softmax(1).gather(1, t.clamp(min=0)[:, None]).mean()"
        inputs = "torch.randn(16, 2), torch.randint(2, (16,))"
        result = judge("return F.cross_entropy(x, t)", kernel, arguments="x, t", inputs=inputs)
        self.expect(result, "correct", "ignore_index")

    def test_the_padding_row_gets_no_gradient(self):
        result = judge(
            "return self.table(x)",
            "return self.table.weight[x]",
            init="self.table = nn.Embedding(5000, 4, padding_idx=7)",
            inputs="torch.randint(100, 5000, (8, 8))",
            flags=(*CHECK_ONLY, "--pass=backward"),
        )
        self.expect(result, "correct", "with the padding_idx, 7, in x")

    def test_other_sizes_than_the_batch_are_tried(self):
        result = judge("return x.sum(1)", "return x[:, : x.shape[1] // 8 * 8].sum(1)")
        self.expect(result, "correct", "ragged: with x of sizes [17, 33]")

    def test_a_problem_may_declare_domains_trials_and_comparisons(self):
        def declaring(extra, kernel):
            return judge("return x.abs()", kernel, extra=extra)

        for domain in ("(0, None)", "' Fixed'"):
            self.expect(
                declaring(f"def get_domains(): return {{'x': {domain}}}", "return x.clone()"), "robust"
            )
        trials = "def get_trials(): return {'magic': [torch.full((16, 32), 1234.5)]}"
        self.expect(declaring(trials, "return x.abs().masked_fill(x == 1234.5, 0)"), "wrong", "trial 'magic'")
        signs = "def get_comparisons(): return {0: lambda expected, got, x: (got > 0) == (expected > 0)}"
        self.expect(declaring(signs, "return x.abs() * 2"), "robust")
        self.expect(declaring(signs, "return x.clone()"), "wrong", "the problem's own comparison")

    def test_a_bad_declaration_is_named(self):
        for extra, words in {
            "def get_domains(): return {'y': 'fixed'}": "'y', which is none of: x",
            "def get_domains(): return {'x': 'positive'}": "neither (low, high) nor 'fixed'",
            "def get_domains(): return {'x': (2, 3)}": "declared to lie in [2, 3]",
            "def get_trials(): return {'two': [torch.rand(2), torch.rand(2)]}": "'two' must be like",
            "def get_comparisons(): return {3: max}": "comparison for output 3",
            "def get_comparisons(): return {0: lambda: 0}": "the problem's own code fails",
        }.items():
            with self.subTest(extra):
                self.expect(judge("return x * 2", extra=extra), "ungraded (skipped)", words)


if __name__ == "__main__":
    unittest.main()
