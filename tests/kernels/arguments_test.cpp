// Mismatched arguments, and the shapes that the Meta kernels promise.
#include "tests/kernels/support.h"

namespace fusebench::ops {
namespace {

void expect_error(const std::string& name, const Options& options, const std::vector<at::Tensor>& tensors,
                  const std::string& text) {
  EXPECT_THAT([&] { bind(name, options)(tensors); },
              testing::ThrowsMessage<c10::Error>(testing::HasSubstr(text)));
}

TEST(Arguments, ErrorsNameTheArgument) {
  const at::Tensor x = at::ones({2, 3});
  const at::Tensor weight = at::ones({4, 3});
  const at::Tensor bias = at::ones({4});
  expect_error("hardtanh", {}, {x.to(at::kInt)}, "x must be float32");
  expect_error("hardtanh", {{"low", 1.0}}, {x}, "has no argument low");
  expect_error("hardtanh", {}, {x, x}, "takes 1 tensors");
  expect_error("linear_relu_divide", {}, {x, weight.t(), bias}, "weight takes 4 input features, but x has 3");
  expect_error("linear_relu_divide", {}, {x, weight.to(at::kDouble), bias},
               "weight is Double, but x is Float");
  expect_error("linear_relu_divide", {}, {x, weight, bias.to(at::kMeta)}, "bias is on meta");
  expect_error("linear_relu_divide", {}, {x, weight, at::ones({3})}, "bias must have size [4]");
  expect_error("linear_relu_divide", {{"engine", "fast"}}, {x, weight, bias}, "engine must be");
  expect_error("linear_add_relu", {}, {x, weight, at::ones({4, 1})}, "p must have one value");

  const std::string conv = "conv_transpose_subtract_tanh";
  const at::Tensor image = at::ones({1, 3, 5, 5});
  const at::Tensor filters = at::ones({3, 4, 4, 4});
  expect_error(conv, {}, {x, filters, bias, bias}, "x must have 3 or 4 dimensions");
  expect_error(conv, {}, {image, filters, at::ones({5}), bias}, "conv_bias must have size [4]");
  expect_error(conv, {}, {image, filters, bias, at::ones({5, 1, 1})}, ": bias must have one value");
  expect_error(conv, {{"stride", std::vector<int64_t>{0, 1}}}, {image, filters, bias, bias},
               "stride must be positive");
  expect_error(conv, {{"stride", std::vector<int64_t>{1, 1}}}, {image, filters, bias, bias},
               "output_padding must be");
  expect_error("conv_mish_mish", {}, {image, at::ones({4, 3, 6, 6}), bias}, "is too small");
}

TEST(Arguments, MetaKernelsGiveTheSizesAndStridesOfRealOnes) {
  const auto expect_same_layout = [](const std::string& name, std::vector<at::Tensor> tensors) {
    const at::Tensor real = bind(name)(tensors);
    for (at::Tensor& tensor : tensors) tensor = tensor.to(at::kMeta);
    const at::Tensor promised = bind(name)(tensors);
    EXPECT_EQ(promised.sizes(), real.sizes()) << name;
    EXPECT_EQ(promised.strides(), real.strides()) << name;
  };
  const at::Tensor image = at::ones({2, 3, 5, 6});
  const at::Tensor bias = at::ones({4});
  expect_same_layout("hardtanh", {image.transpose(1, 3)});
  expect_same_layout("linear_relu_divide", {image, at::ones({4, 6}), bias});
  expect_same_layout("conv_mish_mish",
                     {image.contiguous(at::MemoryFormat::ChannelsLast), at::ones({4, 3, 3, 3}), bias});
  expect_same_layout("conv_transpose_subtract_tanh", {image[0], at::ones({3, 4, 4, 4}), bias, bias});
}

}  // namespace
}  // namespace fusebench::ops
