#include "bench/models/families.h"

#include <fmt/format.h>

#include <cmath>
#include <stdexcept>

#include "bench/models/layer_parts.h"

namespace fusebench {
namespace {

using fusebench::named;

Sizes named(const PointwiseSizes& s) { return {{"batch", s.batch}, {"features", s.features}}; }

Sizes named(const ConvolutionSizes& s) {
  return {{"batch", s.batch},
          {"in_channels", s.in_channels},
          {"height", s.height},
          {"width", s.width},
          {"out_channels", s.out_channels}};
}

template <class Descriptor>
Model describe(const Descriptor& descriptor, Precision cuda_precision,
               Problem (*problem)(const Descriptor&, const Sizes&)) {
  return {.name = descriptor.name,
          .shapes = {{"documented", named(descriptor.documented)},
                     {"small", named(descriptor.small)},
                     {"ragged", named(descriptor.ragged)}},
          .cuda_precision = cuda_precision,
          .problem = [descriptor, problem](const Sizes& sizes) { return problem(descriptor, sizes); },
          .reference = [forward = descriptor.reference.forward](const Problem&) { return forward; }};
}

Problem assemble(const Sizes& sizes, std::vector<TensorSpec> arguments, double outputs,
                 double multiply_adds) {
  double elements = outputs;
  for (const auto& argument : arguments) elements += product(argument.sizes);
  return {
      .sizes = sizes, .arguments = std::move(arguments), .flops = 2 * multiply_adds, .elements = elements};
}

void append(std::vector<TensorSpec>& arguments, Parameter parameter, std::vector<int64_t> channel_sizes,
            double scalar) {
  if (parameter == Parameter::per_channel) {
    arguments.push_back({"p", std::move(channel_sizes), Role::parameter, standard_normal()});
  } else if (parameter == Parameter::scalar) {
    arguments.push_back({"c", {}, Role::parameter, constant(scalar)});
  }
}

Problem pointwise_problem(const Pointwise& /*descriptor*/, const Sizes& sizes) {
  const std::vector x{sizes.at("batch"), sizes.at("features")};
  return assemble(sizes, {{"x", x}}, product(x), 0);
}

Problem linear_problem(const Linear& descriptor, const Sizes& sizes) {
  const int64_t batch = sizes.at("batch");
  const int64_t in = sizes.at("in_features");
  const int64_t out = sizes.at("out_features");
  const auto fan_in = static_cast<double>(in);
  std::vector<TensorSpec> arguments{{"x", {batch, in}}, initialised("weight", {out, in}, fan_in)};
  if (descriptor.bias) arguments.push_back(initialised("bias", {out}, fan_in));
  append(arguments, descriptor.parameter, {out}, descriptor.scalar);
  return assemble(sizes, std::move(arguments), product({batch, out}), product({batch, in, out}));
}

struct ConvolutionLayer {
  std::string model;
  Window window;
  std::optional<Upsampling> upsampling;
  Parameter parameter = Parameter::none;
};

double output_extent(const ConvolutionLayer& layer, const Sizes& sizes, const std::string& name) {
  const int64_t extent = sizes.at(name);
  const Window& window = layer.window;
  if (const auto& up = layer.upsampling) {
    return product({extent - 1, up->stride}) +
           static_cast<double>(window.kernel - 2 * up->padding + up->output_padding);
  }
  const double room = static_cast<double>(extent - window.kernel) + product({2, window.padding});
  if (room < 0) {
    throw std::invalid_argument(fmt::format("{}: {} is {}, less than the kernel's {}{}", layer.model, name,
                                            extent, window.kernel,
                                            window.padding > 0 ? " even if padded" : ""));
  }
  return std::floor(room / static_cast<double>(window.stride)) + 1;
}

Problem layer_problem(const ConvolutionLayer& layer, const Sizes& sizes) {
  const int64_t batch = sizes.at("batch");
  const int64_t in = sizes.at("in_channels");
  const int64_t out = sizes.at("out_channels");
  const int64_t height = sizes.at("height");
  const int64_t width = sizes.at("width");
  const int64_t kernel = layer.window.kernel;
  const bool transposed = layer.upsampling.has_value();

  const std::vector weight{transposed ? in : out, transposed ? out : in, kernel, kernel};
  const double fan_in = product({weight[1], kernel, kernel});  // as PyTorch takes it, transposed or not
  std::vector<TensorSpec> arguments{{"x", {batch, in, height, width}},
                                    initialised("weight", weight, fan_in),
                                    initialised("bias", {out}, fan_in)};
  arguments[0].channels_last = arguments[1].channels_last = layer.window.channels_last;
  append(arguments, layer.parameter, {out, 1, 1}, 0);

  const double pixels = output_extent(layer, sizes, "height") * output_extent(layer, sizes, "width");
  const double positions = transposed ? product({height, width}) : pixels;
  return assemble(sizes, std::move(arguments), product({batch, out}) * pixels,
                  static_cast<double>(batch) * positions * product(weight));
}

Problem convolution_problem(const Convolution& descriptor, const Sizes& sizes) {
  return layer_problem(
      {descriptor.name, {.kernel = descriptor.kernel}, descriptor.upsampling, descriptor.parameter}, sizes);
}

}  // namespace

Sizes named(const LinearSizes& sizes) {
  return {{"batch", sizes.batch}, {"in_features", sizes.in_features}, {"out_features", sizes.out_features}};
}

Sizes named(const ConvolutionSizes& sizes, const Window& window) {
  Sizes all = named(sizes);
  all.insert({{"kernel", window.kernel},
              {"stride", window.stride},
              {"padding", window.padding},
              {"channels_last", window.channels_last ? 1 : 0}});
  return all;
}

Problem windowed_convolution_problem(const std::string& model, const Sizes& sizes) {
  const int64_t channels_last = sizes.at("channels_last");
  if (channels_last > 1)
    throw std::invalid_argument(
        fmt::format("{}: channels_last is {}, but must be 0 or 1", model, channels_last));
  return layer_problem(
      {model, {sizes.at("kernel"), sizes.at("stride"), sizes.at("padding"), channels_last == 1}}, sizes);
}

Model pointwise_model(const Pointwise& descriptor) {
  return describe(descriptor, Precision::fp32, pointwise_problem);
}

Model linear_model(const Linear& descriptor) { return describe(descriptor, Precision::fp32, linear_problem); }

Model convolution_model(const Convolution& descriptor) {
  return describe(descriptor, Precision::tf32, convolution_problem);
}

}  // namespace fusebench
