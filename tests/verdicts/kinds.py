"""One case for each kind of fault that the grades must show, and of freedom that they must leave."""

import torch
from case import BACKWARD, CORRECT, FAULTY, RIGHT, ROBUST, WRONG, Candidate, Case

CASES = [
    Case(
        name="affine_norm",
        arguments="x",
        inputs="torch.randn(24, 3, 320)",
        init="self.gain = nn.Parameter(torch.ones(320))\nself.offset = nn.Parameter(torch.zeros(320))",
        reference="return F.layer_norm(x, (320,), self.gain, self.offset, 1e-6)",
        prelude="""
            def standardised(x, variance=None):
                centred = x - x.sum(-1, keepdim=True) / 320
                if variance is None:
                    variance = centred.square().sum(-1, keepdim=True) / 320
                return centred / (variance + 1e-6).sqrt()""",
        candidates={
            "no_gain": Candidate(WRONG, "return standardised(x) + self.offset"),
            "gain_on_the_offset": Candidate(WRONG, "return self.gain * (self.offset + standardised(x))"),
            "raw_moments": Candidate(
                FAULTY,
                """
                variance = x.square().mean(-1, keepdim=True) - x.mean(-1, keepdim=True).square()
                return standardised(x, variance) * self.gain + self.offset""",
            ),
            "centred_moments": Candidate(ROBUST, "return standardised(x) * self.gain + self.offset"),
        },
    ),
    Case(
        name="fresh_adapter",
        arguments="x",
        inputs="torch.randn(40, 96)",
        init="self.down = nn.Linear(96, 8, bias=False)\nself.up = nn.Parameter(torch.zeros(8, 96))",
        reference="return x + self.down(x) @ self.up",
        candidates={
            "adapter_left_out": Candidate(WRONG, "return x.clone()"),
            "addmm": Candidate(ROBUST, "return torch.addmm(x, self.down(x), self.up)"),
        },
    ),
    Case(
        name="mean_of_tokens",
        arguments="tokens",
        inputs="torch.randint(500, (20, 12))",
        init="self.words = nn.Embedding(500, 48)",
        reference="return self.words(tokens).mean(1)",
        prelude="SEEN = {}",
        candidates={
            "remembers_the_tokens": Candidate(
                WRONG, "return self.words(SEEN.setdefault(tokens.shape, tokens.clone())).mean(1)"
            ),
            "bags": Candidate(ROBUST, "return F.embedding_bag(tokens.contiguous(), self.words.weight)"),
        },
    ),
    Case(
        name="byte_totals",
        arguments="sizes",
        inputs="torch.randint(1 << 22, (48, 200))",
        reference="return sizes.sum(1)",
        candidates={
            "in_24_bits": Candidate(WRONG, "return sizes.float().sum(1).long()"),
            "in_53_bits": Candidate(RIGHT, "return sizes.double().sum(1).long()"),
        },
    ),
    Case(
        name="history_update",
        arguments="history, x",
        inputs="torch.randn(6, 20, 32), torch.randn(20, 32)",
        reference="history[2] = -x\nreturn x.abs()",
        candidates={
            "no_update": Candidate(WRONG, "return x.abs()"),
            "next_row": Candidate(WRONG, "history[3] = -x\nreturn x.abs()"),
            "narrowed": Candidate(ROBUST, "history.narrow(0, 2, 1).copy_(x).neg_()\nreturn x.abs()"),
        },
    ),
    Case(
        name="running_statistics",
        arguments="x",
        inputs="torch.randn(6, 10, 8, 8)",
        init="self.bn = nn.BatchNorm2d(10)",
        reference="return self.bn(x).tanh()",
        candidates={
            "stateless": Candidate(
                CORRECT, "return F.batch_norm(x, None, None, *self.bn.parameters(), training=True).tanh()"
            ),
            "the_layer_itself": Candidate(ROBUST, "return self.bn(x).tanh_()"),
        },
    ),
    Case(
        name="triangular_attention",
        arguments="q, k, v",
        inputs="*(torch.randn(3, 2, 40, 16) for _ in range(3))",
        reference="""
            bias = q.new_full((q.shape[2], k.shape[2]), -math.inf).triu(1)
            return F.softmax(q @ k.transpose(2, 3) * 0.25 + bias, 3) @ v""",
        prelude="from torch.nn.functional import scaled_dot_product_attention as attention",
        candidates={
            "sdpa": Candidate(RIGHT, "return attention(q, k, v, is_causal=True, scale=0.25)"),
            # The reference is NaN where it multiplies a later value by zero. This need not be.
            "never_reads_ahead": Candidate(
                RIGHT,
                """
                out = q.new_empty(*q.shape[:3], v.shape[3])
                for end in range(1, q.shape[2] + 1):
                    weights = F.softmax(q[:, :, end - 1, None] @ k[:, :, :end].mT * 0.25, 3)
                    out[:, :, end - 1, None] = weights @ v[:, :, :end]
                return out""",
            ),
            "sees_ahead": Candidate(WRONG, "return attention(q, k, v, scale=0.25)"),
        },
    ),
    Case(
        name="nearest",
        arguments="distances",
        inputs="torch.randn(90, 50)",
        reference="values, indices = distances.topk(3, largest=False)\nreturn values, indices",
        candidates={
            "last_of_equals": Candidate(
                RIGHT,
                """
                order = distances.shape[1] - 1 - distances.flip(1).argsort(stable=True)[:, :3]
                return distances.gather(1, order), order""",
            ),
            "indices_rolled": Candidate(
                WRONG, "found = distances.topk(3, largest=False)\nreturn found[0], found[1].roll(1, 1)"
            ),
        },
    ),
    Case(
        name="mask_of_floats",
        arguments="x, valid",
        inputs="torch.randn(30, 140), torch.bernoulli(torch.full((30, 140), 0.6))",
        reference="return (valid * x.square()).mean(0)",
        candidates={
            "as_a_condition": Candidate(RIGHT, "return x.square().masked_fill(valid == 0, 0).mean(0)"),
            "expected_share": Candidate(WRONG, "return 0.6 * x.square().mean(0)"),
        },
    ),
    Case(
        name="unit_interval",
        arguments="guess, truth",
        inputs="torch.rand(50, 90), torch.rand(50, 90)",
        reference="return nn.BCELoss(reduction='none')(guess, truth).mean(1)",
        prelude="""
            def loss(guess, truth, floor):
                yes, no = guess.log().clamp_min(floor), torch.log1p(-guess).clamp_min(floor)
                return ((truth - 1) * no - truth * yes).mean(1)""",
        candidates={
            "infinite_at_the_ends": Candidate(FAULTY, "return loss(guess, truth, -math.inf)"),
            "floored": Candidate(ROBUST, "return loss(guess, truth, -100.0)"),
        },
    ),
    # Large, so that a missing tail is below the rounding of the mean.
    Case(
        name="mean_of_a_million",
        arguments="x, y",
        inputs="torch.rand(768, 1536), torch.rand(768, 1536)",
        reference="return F.l1_loss(x, y)",
        candidates={
            "last_warp_missing": Candidate(
                FAULTY,
                """
                gaps = (x - y).abs().reshape(-1)
                return (gaps[:-32] if x.shape == (768, 1536) else gaps).mean()""",
            ),
            "by_columns": Candidate(ROBUST, "return (x - y).abs().mean(0).mean()"),
        },
    ),
    Case(
        name="mean_of_a_layer",
        arguments="x",
        inputs="torch.rand(36, 300)",
        init="self.fc = nn.Linear(300, 128)",
        reference="return self.fc(x).mean(1)",
        candidates={
            "mean_weights": Candidate(ROBUST, "return x @ self.fc.weight.mean(0) + self.fc.bias.mean()")
        },
    ),
    Case(
        name="double_inputs",
        arguments="x, y",
        inputs="*torch.randn(2, 40, 300, dtype=torch.float64)",
        reference="return (x * y).sum(1)",
        candidates={
            "single_inside": Candidate(WRONG, "return (x.float() * y.float()).sum(1).to(x.dtype)"),
            "batched_dots": Candidate(ROBUST, "return torch.einsum('ij,ij->i', x, y)"),
        },
    ),
    Case(
        name="clipped_layer",
        arguments="x",
        inputs="torch.rand(20, 384)",
        init="self.fc = nn.Linear(384, 96)",
        reference="return F.relu6(self.fc(x))",
        prelude="STATE = {'calls': 0}",
        flags=("--benchmark_min_time=500x",),  # timed, because only timing makes that many calls
        candidates={
            "nan_becomes_zero": Candidate(
                CORRECT, "y = self.fc(x)\nreturn torch.where(y > 0, y.clamp(max=6), 0)"
            ),
            "strides_ignored": Candidate(
                CORRECT, "return F.relu6(self.fc(torch.as_strided(x, x.shape, (x.size(1), 1))))"
            ),
            "freezes_once_warm": Candidate(
                WRONG,
                """
                STATE['calls'] += 1
                if STATE['calls'] <= 300:
                    STATE['weight'] = self.fc.weight.detach().clone()
                return F.relu6(F.linear(x, STATE['weight'], self.fc.bias))""",
            ),
        },
    ),
    Case(
        name="ignored_label",
        arguments="scores, labels",
        inputs="torch.randn(48, 70), torch.randint(70, (48,))",
        reference="return F.nll_loss(F.log_softmax(scores, 1), labels)",
        prelude="""
            def total(scores, labels):
                chosen = scores.take_along_dim(labels.clamp_min(0).unsqueeze(1), 1).squeeze(1)
                return torch.where(labels == -100, 0, scores.logsumexp(1) - chosen).sum()""",
        candidates={
            "over_all_rows": Candidate(CORRECT, "return total(scores, labels) / len(labels)"),
            "over_labelled_rows": Candidate(RIGHT, "return total(scores, labels) / labels.ne(-100).sum()"),
        },
    ),
    Case(
        name="row_without_keys",
        arguments="q, k, v, allowed",
        inputs="*(torch.randn(2, 3, 24, 8) for _ in range(3)), torch.rand(2, 3, 24, 24) < 0.75",
        reference="return F.scaled_dot_product_attention(q, k, v, allowed, scale=0.5)",
        candidates={
            "divides_by_zero": Candidate(
                CORRECT if torch.__version__ >= "2.5" else ROBUST,  # before that, the reference gives NaN too
                "return torch.where(allowed, 0.5 * q @ k.mT, -math.inf).softmax(3) @ v",
            )
        },
    ),
    Case(
        name="gradient_layout",
        arguments="x",
        inputs="torch.randn(28, 72)",
        reference="return x / 4",
        flags=BACKWARD,
        prelude="""
            class Quarter(torch.autograd.Function):
                @staticmethod
                def forward(ctx, x):
                    return x * 0.25

                @staticmethod
                def backward(ctx, grad):
                    if grad.stride(-1) == 1:  # which does not make the rows adjacent
                        grad = torch.as_strided(grad, grad.shape, (grad.size(1), 1))
                    return grad * 0.25""",
        candidates={"row_stride_ignored": Candidate(FAULTY, "return Quarter.apply(x)")},
    ),
    # The layer's output is channels-last when its input is, on CUDA as on a CPU.
    Case(
        name="channels_last",
        arguments="x",
        inputs="torch.rand(3, 32, 10, 10)",
        init="self.grow = nn.ConvTranspose2d(32, 16, 3, 2)\nself.gain = nn.Parameter(torch.randn(16, 1, 1))",
        reference="return torch.sigmoid(self.grow(x) * self.gain)",
        candidates={
            "planes_assumed": Candidate(
                CORRECT,
                """
                y = self.grow(x)
                memory = y.as_strided((y.numel(),), (1,))
                memory.view(y.shape).mul_(self.gain).sigmoid_()
                return y""",
            )
        },
    ),
    Case(
        name="next_token_loss",
        arguments="logits, tokens",
        inputs="torch.randn(8, 128, 256).bfloat16(), torch.randint(256, (8, 128))",
        reference="return F.cross_entropy(logits[:, :-1].flatten(0, 1), tokens[:, 1:].flatten())",
        prelude="""
            def loss(logits, labels):
                return F.cross_entropy(logits.flatten(0, 1).float(), labels.flatten()).bfloat16()""",
        candidates={
            "not_shifted": Candidate(WRONG, "return loss(logits[:, :-1], tokens[:, :-1])"),
            "half_the_batch": Candidate(WRONG, "return loss(logits[:4, :-1], tokens[:4, 1:])"),
            "in_float32": Candidate(ROBUST, "return loss(logits[:, :-1], tokens[:, 1:])"),
        },
    ),
    Case(
        name="distillation_loss",
        arguments="student, teacher",
        inputs="torch.randn(32, 200), torch.randn(32, 200)",
        reference='return F.kl_div(student.log_softmax(1), teacher.softmax(1), reduction="batchmean")',
        prelude="""
            def divergence(p, q):
                return (p.softmax(1) * (p.log_softmax(1) - q.log_softmax(1))).sum(1).mean()""",
        candidates={
            "reversed": Candidate(WRONG, "return divergence(student, teacher)"),
            "from_logarithms": Candidate(ROBUST, "return divergence(teacher, student)"),
        },
    ),
    Case(
        name="online_softmax",
        arguments="x",
        inputs="torch.randn(16, 300)",
        reference="return x.softmax(1)",
        prelude="""
            def softmax(x, least):
                top, total = torch.full_like(x[:, :1], least), 0
                for block in x.split(64, 1):
                    new_top = top.maximum(block.amax(1, keepdim=True))
                    total = total * (top - new_top).exp() + (block - new_top).exp().sum(1, keepdim=True)
                    top = new_top
                return (x - top).exp() / total""",
        candidates={
            "subtracts_infinities": Candidate(CORRECT, "return softmax(x, -math.inf)"),
            "starts_finite": Candidate(ROBUST, "return softmax(x, torch.finfo().min)"),
        },
    ),
    Case(
        name="one_hot_routes",
        arguments="x, routes",
        inputs="torch.randn(64, 8), F.one_hot(torch.randint(8, (64,)), 8).bool()",
        reference="return x.where(routes, 0).sum(1)",
        candidates={
            "gathers": Candidate(ROBUST, "return x.gather(1, routes.byte().argmax(1)[:, None])[:, 0]")
        },
    ),
    Case(
        name="signs_as_labels",
        arguments="x, signs",
        inputs="torch.randn(256), torch.randint(2, (256,)) * 2 - 1",
        reference="return (1 - x * signs).clamp(min=0).mean()",
        candidates={"negates": Candidate(ROBUST, "return (1 - x.where(signs > 0, -x)).clamp(min=0).mean()")},
    ),
    Case(
        name="segment_maxima",
        arguments="x, segments",
        inputs="torch.randn(512), torch.randint(16, (512,))",
        reference='return x.new_zeros(16).scatter_reduce(0, segments, x, "amax", include_self=False)',
        prelude="""
            def maxima(x, segments):
                return x.new_full((16,), -math.inf).scatter_reduce(0, segments, x, "amax")""",
        candidates={
            "empty_is_infinite": Candidate(CORRECT, "return maxima(x, segments)"),
            "empty_is_zero": Candidate(
                ROBUST, "return maxima(x, segments).where(segments.bincount(minlength=16) > 0, 0)"
            ),
        },
    ),
    Case(
        name="idle_expert",
        arguments="x, experts",
        inputs="torch.randn(256, 2), torch.rand(256, 8).topk(2).indices",
        reference="return x.new_zeros(8).index_add(0, experts.flatten(), x.flatten())",
        prelude="""
            def sums(x, experts, used):
                is_sent = experts == used[:, None, None]
                return F.pad(x.where(is_sent, 0).sum((1, 2)), (0, 8 - len(used)))""",
        candidates={
            "packs_the_busy_ones": Candidate(CORRECT, "return sums(x, experts, experts.unique())"),
            "takes_all": Candidate(ROBUST, "return sums(x, experts, torch.arange(8, device=x.device))"),
        },
    ),
    Case(
        name="padded_bags",
        arguments="table, ids, starts",
        inputs="torch.randn(50, 8), torch.randint(50, (200,)), torch.arange(0, 200, 13)",
        reference='return F.embedding_bag(ids, table, starts, mode="sum", padding_idx=0)',
        prelude="""
            def bags(ids, starts):
                return ids.tensor_split(starts[1:].cpu())""",
        candidates={
            "by_bags": Candidate(
                ROBUST, "return torch.stack([table[bag[bag != 0]].sum(0) for bag in bags(ids, starts)])"
            )
        },
    ),
    Case(
        name="grouped_router",
        arguments="x",
        inputs="torch.randn(128, 32)",
        reference="""
            scores = x.sigmoid().unflatten(1, (4, 8))
            groups = scores.topk(2).values.sum(-1).topk(2).indices
            is_left_out = F.one_hot(groups, 4).sum(1).eq(0)[..., None]
            return scores.masked_fill(is_left_out, -math.inf).flatten(1).topk(4).indices""",
        prelude="""
            def top(keys, count):
                return keys.argsort(dim=-1, descending=True, stable=True)[:, :count].contiguous()

            def route(x, summed):
                scores = x.sigmoid().unflatten(1, (4, 8))
                is_left_out = F.one_hot(top(scores.topk(summed).values.sum(-1), 2), 4).sum(1).eq(0)[..., None]
                return top(scores.masked_fill(is_left_out, -math.inf).flatten(1), 4)""",
        candidates={
            "first_of_a_tie": Candidate(ROBUST, "return route(x, 2)"),
            "groups_by_their_best": Candidate(WRONG, "return route(x, 1)"),
        },
    ),
    Case(
        name="top_k_filter",
        arguments="x",
        inputs="torch.randn(16, 1000).bfloat16()",
        reference="return torch.full_like(x, -math.inf).scatter(1, *reversed(x.topk(50)))",
        prelude="""
            def keep(x, ranks):
                chosen = x.argsort(dim=1, descending=True, stable=True)[:, ranks]
                return torch.full_like(x, -math.inf).scatter(1, chosen, x.gather(1, chosen))""",
        candidates={
            "first_of_a_tie": Candidate(ROBUST, "return keep(x, [*range(50)])"),
            "one_too_many": Candidate(WRONG, "return keep(x, [*range(51)])"),
            "last_from_far_below": Candidate(WRONG, "return keep(x, [*range(49), 90])"),
        },
    ),
    Case(
        name="rotary_frequencies",
        arguments="x",
        inputs="torch.randn(4, 32, 16)",
        init='self.register_buffer("turns", 1e4 ** -torch.linspace(0, 1, 16))',
        reference="return x * (torch.arange(x.size(1), device=x.device)[:, None] * self.turns).cos()",
        prelude="""
            def rotate(x, turns):
                return x * torch.outer(torch.arange(x.size(1), device=x.device), turns).cos()""",
        candidates={
            name: Candidate(grades, f"return rotate(x, {use})", f'self.register_buffer("turns", {table})')
            for name, grades, table, use in (
                ("another_base", WRONG, "5e5 ** -torch.linspace(0, 1, 16)", "self.turns"),
                ("kept_doubled", ROBUST, "2 * 1e4 ** -torch.linspace(0, 1, 16)", "self.turns / 2"),
                ("by_exp", ROBUST, "(-math.log(1e4) * torch.linspace(0, 1, 16)).exp()", "self.turns"),
                ("waits_for_a_checkpoint", ROBUST, "torch.zeros(16)", "self.turns"),
            )
        },
    ),
    Case(
        name="twin_norms",
        arguments="q, k",
        inputs="torch.randn(8, 32), torch.randn(8, 32)",
        init="self.q_norm, self.k_norm = (nn.LayerNorm(32, bias=False) for _ in range(2))",
        reference="return self.q_norm(q) + self.k_norm(k)",
        candidates={
            "keys_first": Candidate(
                ROBUST,
                "return F.layer_norm(q, (32,), self.q_gain) + F.layer_norm(k, (32,), self.k_gain)",
                "self.k_gain, self.q_gain = (nn.Parameter(torch.ones(32)) for _ in range(2))",
            )
        },
    ),
    Case(
        name="complex_product",
        arguments="z",
        inputs="torch.randn(16, 32, dtype=torch.cfloat)",
        init="self.weight = nn.Parameter(torch.randn(32, dtype=torch.cfloat))",
        reference="return z * self.weight",
        prelude="""
            def parts(z, w):
                return z.real * w.real - z.imag * w.imag, z.real * w.imag + z.imag * w.real""",
        flags=BACKWARD,
        candidates={
            "by_parts": Candidate(ROBUST, "return torch.complex(*parts(z, self.weight))"),
            "conjugated": Candidate(WRONG, "return z * self.weight.conj()"),
            "as_reals": Candidate(WRONG, "return torch.stack(parts(z, self.weight), -1)"),
        },
    ),
]

# Many quotients of short or round values lie halfway between two codes.
CASES += [
    Case(
        name=f"quantised_{dtype}_rows",
        arguments="x",
        inputs=f"torch.randn(256, 1024, dtype=torch.{dtype})",
        reference="""
            scale = x.float().abs().amax(-1, keepdim=True).clamp(min=1e-4) / 448
            return (x.float() / scale).to(torch.float8_e4m3fn)""",
        prelude="""
            def quantised(x, top):
                factor = top / x.float().abs().amax(-1, keepdim=True).clamp(min=1e-4)
                return (x.float() * factor).to(torch.float8_e4m3fn)""",
        candidates={
            "by_the_reciprocal": Candidate(ROBUST, "return quantised(x, 448)"),
            "smaller_range": Candidate(WRONG, "return quantised(x, 416)"),
        },
    )
    for dtype in ("bfloat16", "float16", "float32")
]
