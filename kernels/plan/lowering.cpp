#include "kernels/plan/lowering.h"

#include <algorithm>

#include "kernels/plan/plan.h"

namespace fusebench::plan {
namespace {

bool only_reshapes(const graph::Node& node) {
  constexpr std::array<std::string_view, 8> kNames{"view",    "_unsafe_view", "reshape", "flatten",
                                                   "squeeze", "unsqueeze",    "alias",   "detach"};
  return std::ranges::count(kNames, node.base_name()) > 0 && !node.is_in_place() &&
         node.find("dtype") == nullptr;
}

}  // namespace

bool suits_a_cluster(const graph::Value& value) {
  double span = 1;
  for (int64_t d = 0; d < value.dim(); ++d)
    span += static_cast<double>(value.sizes[d] - 1) * static_cast<double>(value.strides[d]);
  const at::ScalarType dtype = value.dtype;
  return (dtype == at::kFloat || dtype == at::kHalf || dtype == at::kBFloat16 || dtype == at::kBool) &&
         value.dim() <= kMostClusterRank && value.elements() > 0 &&
         std::max(span, value.elements()) <= kMostClusterElements;
}

void Lowering::begin_with(const Region& region, const std::vector<graph::ValueId>& tensors,
                          graph::ValueId result) {
  cluster.region = region;
  inputs = tensors;
  made[result] = append({Primitive::Kind::Layer, graph_->values[result].sizes});
  const auto suits = [&](graph::ValueId id) { return suits_a_cluster(graph_->values[id]); };
  if (!suits(result) || !std::all_of(tensors.begin() + region.layer.tensors(), tensors.end(), suits)) fail();
}

void Lowering::add(const graph::Node& node) {
  std::vector<int> results;
  if (node.kind == graph::Kind::Map) {
    results = {map(node)};
  } else if (node.kind == graph::Kind::View) {
    results = {only_reshapes(node) && made.contains(node.inputs().at(0)) ? value(node.inputs()[0]) : fail()};
  } else {
    results = read_reduction(*this, node);
  }
  for (size_t i = 0; i < std::min(results.size(), node.outputs.size()) && !has_failed_; ++i) {
    if (node.outputs[i] == graph::kNoValue) continue;
    const graph::Value& output = graph_->values[node.outputs[i]];
    if (suits_a_cluster(output) && count_of(output.sizes) == count_of(sizes_of(results[i])))
      made[node.outputs[i]] = reshaped(results[i], output.sizes);
  }
}

int Lowering::map(const graph::Node& node) {
  const graph::Value& result = graph_->values[node.outputs[0]];
  std::vector<int> operands, steps;
  for (const auto [id, trailing_ones] : node.operands) {
    // A comparison would see more bits than the reference's does.
    if (result.dtype == at::kBool && made.contains(id) && c10::elementSize(graph_->values[id].dtype) == 2)
      return fail();
    operands.push_back(broadcast(value(id), result.sizes, trailing_ones));
  }
  const auto primitive_of = [&](epilogue::Ref ref) {
    return ref < 0 ? operands.at(-1 - ref) : steps.at(ref);
  };
  for (const epilogue::Term& term : node.map.steps)
    steps.push_back(stage(term.op, primitive_of(term.x), primitive_of(term.p), term.a, term.b));
  const int last = primitive_of(node.map.outputs[0]);
  const at::ScalarType from = graph_->values[node.operands[0].value].dtype;
  if (!steps.empty() || c10::promoteTypes(from, result.dtype) == result.dtype) return last;
  return append(
      {.kind = Primitive::Kind::Round, .sizes = result.sizes, .x = last, .dtype = dtype_of(result.dtype)});
}

int Lowering::append(const Primitive& primitive) {
  cluster.primitives.push_back(primitive);
  return static_cast<int>(cluster.primitives.size()) - 1;
}

int Lowering::fail() {
  has_failed_ = true;
  return append({Primitive::Kind::Tensor});
}

int Lowering::value(graph::ValueId id) {
  if (made.contains(id)) return made[id];
  if (id == graph::kNoValue || !suits_a_cluster(graph_->values[id])) return fail();
  if (given_.contains(id)) return given_[id];
  inputs.push_back(id);
  return given_[id] =
             append({Primitive::Kind::Tensor, graph_->values[id].sizes, static_cast<int>(inputs.size()) - 1});
}

int Lowering::stage(epilogue::Op op, int x, int p, double a, double b) {
  return append({Primitive::Kind::Stage, sizes_of(x), x, p, op, a, b});
}

int Lowering::reshaped(int x, const Sizes& sizes) {
  if (count_of(sizes) != count_of(sizes_of(x))) return fail();
  return sizes == sizes_of(x) ? x : append({Primitive::Kind::Reshape, sizes, x});
}

int Lowering::repeated(int x, const Sizes& sizes) {
  return sizes == sizes_of(x) ? x : append({Primitive::Kind::Repeat, sizes, x});
}

int Lowering::broadcast(int x, const Sizes& sizes, int trailing_ones) {
  Sizes padded = sizes_of(x);
  padded.insert(padded.end(), trailing_ones, 1);
  if (padded.size() > sizes.size()) return fail();
  padded.insert(padded.begin(), sizes.size() - padded.size(), 1);
  return repeated(reshaped(x, padded), sizes);
}

int Lowering::reduced(epilogue::Reducer reducer, int x, const Sizes& window, double epsilon) {
  if (window.size() != sizes_of(x).size()) return fail();
  return append({.kind = Primitive::Kind::Reduce,
                 .sizes = quotients(sizes_of(x), window),
                 .x = x,
                 .a = epsilon,
                 .reducer = reducer,
                 .window = window});
}

int Lowering::result(int reduction, int which) {
  return append({Primitive::Kind::Result, sizes_of(reduction), reduction, which});
}

}  // namespace fusebench::plan
