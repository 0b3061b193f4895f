// Where the elements of a value lie in a buffer, in a form that a reshape leaves as it is.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

namespace fusebench::plan {

using Sizes = std::vector<int64_t>;

struct Factor {
  int64_t size, stride;

  bool operator==(const Factor&) const = default;
};

// The digits of an element's number, outermost first. The functions below give as few as can be.
using Factors = std::vector<Factor>;

int64_t count_of(const Sizes& sizes);
int64_t count_of_distinct(const Factors& factors);
Sizes quotients(Sizes sizes, const Sizes& divisors);

Factors factors_of(const Sizes& sizes, const Sizes& strides);
Factors contiguous(int64_t count);

// Dense, with the dimensions in the order of `ranks` from the largest.
Factors dense_by(const Sizes& sizes, const Sizes& ranks);

// Those of each dimension. These functions give nothing where a factor would be cut unevenly.
std::optional<std::vector<Factors>> cut(const Factors& factors, const Sizes& sizes);

// The one stride of each dimension, which is zero if it has one element.
std::optional<Sizes> strides_of(const Factors& factors, const Sizes& sizes);

// Each dimension grows by a whole multiple, with every element that many times in a row.
std::optional<Factors> repeated(const Factors& factors, const Sizes& from, const Sizes& to);

// Each dimension keeps its first elements.
std::optional<Factors> cropped(const Factors& factors, const Sizes& from, const Sizes& to);

// The fewest dimensions in which each of them has one stride, and that divide those of `sizes`.
std::optional<Sizes> common_sizes(const std::vector<Factors>& all, const Sizes& sizes);

}  // namespace fusebench::plan
