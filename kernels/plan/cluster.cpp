#include "kernels/plan/cluster.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "kernels/epilogue/traits.h"
#include "kernels/plan/numbers.h"

namespace fusebench::plan {
namespace {

using PrimitiveKind = Primitive::Kind;

template <class Channel, class Self>
void pass_cluster(Channel& channel, Self& cluster) {
  channel.length(cluster.primitives);
  for (auto& it : cluster.primitives) {
    pass_fields(channel, it.kind, it.x, it.p, it.op, it.a, it.b, it.dtype, it.reducer);
    pass_lists(channel, it.sizes, it.window);
  }
  channel.length(cluster.outputs);
  for (auto& output : cluster.outputs) {
    pass_fields(channel, output.primitive, output.dtype);
    pass_lists(channel, output.strides);
  }
}

bool are_sensible(const Sizes& sizes) {
  double count = 1;
  for (const int64_t size : sizes) count *= size > 0 ? static_cast<double>(size) : HUGE_VAL;
  return sizes.size() <= kMostClusterRank && count <= kMostClusterElements;
}

bool is_stored(epilogue::Dtype dtype) {
  return is_up_to(dtype, epilogue::Dtype::Bool) && dtype != epilogue::Dtype::Float64;
}

const Primitive& operand(const Cluster& cluster, int index, int end, bool is_reduction = false) {
  require(index >= 0 && index < end &&
          (cluster.primitives[index].kind == PrimitiveKind::Reduce) == is_reduction);
  return cluster.primitives[index];
}

bool is_valid(const Cluster& cluster, int index) {
  const Primitive& it = cluster.primitives[index];
  if (!are_sensible(it.sizes) || !are_sensible(it.window) || !is_stored(it.dtype)) return false;
  if (it.kind == PrimitiveKind::Tensor) return it.x >= 0;
  if (it.kind == PrimitiveKind::Layer) return cluster.region && index == 0;
  const Sizes& from = operand(cluster, it.x, index, it.kind == PrimitiveKind::Result).sizes;
  switch (it.kind) {
    case PrimitiveKind::Stage:
      return is_up_to(it.op, epilogue::Op::Count) && it.op != epilogue::Op::Count && it.sizes == from &&
             it.sizes == operand(cluster, it.p, index).sizes;
    case PrimitiveKind::Round:
      return it.sizes == from;
    case PrimitiveKind::Reshape:
      return count_of(it.sizes) == count_of(from);
    case PrimitiveKind::Repeat:
      return std::ranges::equal(it.sizes, from, [](int64_t to, int64_t size) { return to % size == 0; });
    case PrimitiveKind::Reduce:
      return it.reducer > epilogue::Reducer::None && it.reducer <= epilogue::Reducer::Moments &&
             it.window.size() == from.size() && it.sizes == quotients(from, it.window);
    default:
      return it.kind == PrimitiveKind::Result && it.sizes == from &&
             is_up_to(it.p, epilogue::kReducerResults - 1);
  }
}

void validate(const Cluster& cluster) {
  const auto count = static_cast<int>(cluster.primitives.size());
  for (int i = 0; i < count; ++i) require(is_valid(cluster, i));
  require(!cluster.outputs.empty());
  for (const ClusterOutput& output : cluster.outputs) {
    const Sizes& sizes = operand(cluster, output.primitive, count).sizes;
    require(is_stored(output.dtype) && output.strides.size() == sizes.size() &&
            std::ranges::all_of(output.strides,
                                [](int64_t stride) { return is_up_to(stride, kMostClusterElements); }) &&
            factors_of(sizes, output.strides) == dense_by(sizes, output.strides));
  }
  if (cluster.region)
    require(cluster.region->layer.exists() && cluster.region->output_dtypes.size() == 1 &&
            cluster.primitives[0].kind == PrimitiveKind::Layer);
}

}  // namespace

std::string encode(const Cluster& cluster) {
  NumberWriter writer;
  pass_cluster(writer, cluster);
  return writer.text + (cluster.region ? encode(*cluster.region) : "");
}

Cluster decode_cluster(std::string_view text) {
  NumberReader reader{text};
  Cluster cluster;
  pass_cluster(reader, cluster);
  if (!reader.text.empty()) cluster.region = decode(reader.text);
  validate(cluster);
  return cluster;
}

std::string describe(const Cluster& cluster) {
  std::vector<std::string> words;
  for (const Primitive& it : cluster.primitives) {
    if (it.kind == PrimitiveKind::Stage) words.emplace_back(traits(it.op).name);
    if (it.kind == PrimitiveKind::Reduce)
      words.push_back(fmt::format("{} over [{}]", name_of(it.reducer), fmt::join(it.window, ", ")));
  }
  return fmt::format("{}{}", cluster.region ? describe(*cluster.region) + "; " : "", fmt::join(words, " "));
}

}  // namespace fusebench::plan
