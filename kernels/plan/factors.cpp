#include "kernels/plan/factors.h"

#include <algorithm>
#include <numeric>
#include <set>

namespace fusebench::plan {
namespace {

void append(Factors& factors, Factor inner) {
  if (inner.size == 1) return;
  if (!factors.empty() && factors.back().stride == inner.size * inner.stride) {
    factors.back() = {factors.back().size * inner.size, inner.stride};
  } else {
    factors.push_back(inner);
  }
}

}  // namespace

int64_t count_of(const Sizes& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), int64_t{1}, std::multiplies());
}

int64_t count_of_distinct(const Factors& factors) {
  int64_t count = 1;
  for (const auto [size, stride] : factors) count *= stride == 0 ? 1 : size;
  return count;
}

Sizes quotients(Sizes sizes, const Sizes& divisors) {
  for (size_t d = 0; d < divisors.size(); ++d) sizes[d] /= divisors[d];
  return sizes;
}

Factors factors_of(const Sizes& sizes, const Sizes& strides) {
  Factors factors;
  for (size_t d = 0; d < sizes.size(); ++d) append(factors, {sizes[d], strides[d]});
  return factors;
}

Factors contiguous(int64_t count) { return factors_of({count}, {1}); }

Factors dense_by(const Sizes& sizes, const Sizes& ranks) {
  std::vector<size_t> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t d) { return ranks[d]; });
  Sizes strides(sizes.size());
  int64_t next = 1;
  for (size_t i = order.size(); i-- > 0; next *= sizes[order[i]]) strides[order[i]] = next;
  return factors_of(sizes, strides);
}

std::optional<std::vector<Factors>> cut(const Factors& factors, const Sizes& sizes) {
  std::vector<Factors> parts(sizes.size());
  Factors rest = factors;
  for (size_t d = sizes.size(); d-- > 0;) {
    for (int64_t missing = sizes[d]; missing > 1;) {
      if (rest.empty()) return {};
      Factor& last = rest.back();
      const int64_t taken = std::min(missing, last.size);
      if (missing % taken != 0 || last.size % taken != 0) return {};
      parts[d].insert(parts[d].begin(), {taken, last.stride});
      missing /= taken;
      last = {last.size / taken, last.stride * taken};
      if (last.size == 1) rest.pop_back();
    }
  }
  return parts;
}

std::optional<Sizes> strides_of(const Factors& factors, const Sizes& sizes) {
  const auto parts = cut(factors, sizes);
  if (!parts) return {};
  Sizes strides;
  for (const Factors& part : *parts) {
    if (part.size() > 1) return {};
    strides.push_back(part.empty() ? 0 : part[0].stride);
  }
  return strides;
}

std::optional<Factors> repeated(const Factors& factors, const Sizes& from, const Sizes& to) {
  const auto parts = cut(factors, from);
  if (!parts) return {};
  Factors result;
  for (size_t d = 0; d < from.size(); ++d) {
    for (const Factor& factor : (*parts)[d]) append(result, factor);
    append(result, {to[d] / from[d], 0});
  }
  return result;
}

std::optional<Factors> cropped(const Factors& factors, const Sizes& from, const Sizes& to) {
  const auto parts = cut(factors, from);
  if (!parts) return {};
  Factors result;
  for (size_t d = 0; d < from.size(); ++d) {
    const Factors& part = (*parts)[d];
    if (to[d] < from[d] && part.size() > 1) return {};
    for (const Factor& factor : part) append(result, {std::min(factor.size, to[d]), factor.stride});
  }
  return result;
}

std::optional<Sizes> common_sizes(const std::vector<Factors>& all, const Sizes& sizes) {
  std::set<int64_t> spans;
  int64_t span = 1;
  for (size_t d = sizes.size(); d-- > 0;) spans.insert(span *= sizes[d]);
  for (const Factors& factors : all) {
    span = 1;
    for (size_t i = factors.size(); i-- > 0;) spans.insert(span *= factors[i].size);
  }
  spans.erase(1);
  Sizes common;
  span = 1;
  for (const int64_t next : spans) {
    if (next % span != 0) return {};
    common.insert(common.begin(), next / span);
    span = next;
  }
  return common;
}

}  // namespace fusebench::plan
