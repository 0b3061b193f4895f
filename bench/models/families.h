// Descriptors for the common kinds of model. Each gives the shapes `documented`, `small` and `ragged`, named
// sizes, inputs uniform in [0, 1) and PyTorch's default initialisation.
#pragma once

#include <optional>
#include <string>

#include "bench/models/model.h"
#include "kernels/ops/fuse.h"

namespace fusebench {

// A function of one or more tensors, as the references are written, seen as a Forward.
struct Formula {
  template <class... Arguments>
  Formula(at::Tensor (*function)(Arguments...))  // NOLINT(google-explicit-constructor)
      : forward(ops::as_function(function)) {}

  Forward forward;
};

struct PointwiseSizes {
  int64_t batch, features;
};

// The one argument is x.
struct Pointwise {
  std::string name;
  Formula reference;
  PointwiseSizes documented{4096, 393216};
  PointwiseSizes small{3072, 8192};
  PointwiseSizes ragged{37, 1031};
};

// What follows a layer's weight and bias among the arguments.
enum class Parameter {
  none,
  per_channel,  // p: standard normal, one value for each output channel
  scalar,       // c
};

struct LinearSizes {
  int64_t batch, in_features, out_features;
};

// The arguments are x, weight, bias if there is one, and the parameter if there is one.
struct Linear {
  std::string name;
  Formula reference;
  bool bias = true;
  Parameter parameter = Parameter::none;
  double scalar = 0;  // the value of Parameter::scalar
  LinearSizes documented{1024, 8192, 8192};
  LinearSizes small{512, 1024, 1024};
  LinearSizes ragged{131, 523, 269};
};

struct ConvolutionSizes {
  int64_t batch, in_channels, height, width, out_channels;
};

// The geometry of a transposed convolution.
struct Upsampling {
  int64_t stride = 2;
  int64_t padding = 0;
  int64_t output_padding = 0;
};

// The arguments are x, weight, bias, and the parameter if there is one.
struct Convolution {
  std::string name;
  Formula reference;
  Parameter parameter = Parameter::none;
  int64_t kernel = 3;
  std::optional<Upsampling> upsampling;  // without it, an ordinary convolution of stride 1 and no padding
  ConvolutionSizes documented;
  ConvolutionSizes small{16, 32, 48, 48, 64};
  ConvolutionSizes ragged{3, 19, 21, 37, 27};
};

// The geometry and layout of an ordinary convolution, for a model whose shapes differ in them.
struct Window {
  int64_t kernel = 3, stride = 1, padding = 0;
  bool channels_last = false;  // of x and the weight
};

Sizes named(const LinearSizes& sizes);
Sizes named(const ConvolutionSizes& sizes, const Window& window);

// For sizes that include a window's. The arguments are x, weight and bias.
Problem windowed_convolution_problem(const std::string& model, const Sizes& sizes);

Model pointwise_model(const Pointwise& descriptor);
Model linear_model(const Linear& descriptor);
Model convolution_model(const Convolution& descriptor);

}  // namespace fusebench
