// The built-in linear layers.
#include "bench/models/builtins.h"
#include "bench/models/families.h"
#include "reference/linear_add_relu.h"
#include "reference/linear_add_swish_tanh_gelu.h"
#include "reference/linear_divide_gelu.h"
#include "reference/linear_min_subtract.h"
#include "reference/linear_mish_mish.h"
#include "reference/linear_relu_divide.h"
#include "reference/linear_scale_hardtanh_gelu.h"
#include "reference/linear_scale_leaky_relu.h"
#include "reference/linear_scale_residual.h"
#include "reference/linear_sigmoid_scale_residual.h"
#include "reference/linear_subtract_scale_relu.h"
#include "reference/linear_swish_clamp_tanh.h"
#include "reference/linear_swish_scale.h"

namespace fusebench {

void register_linear_models(Registry& registry) {
  add_builtin(registry, linear_model({.name = "linear_subtract_scale_relu",
                                      .reference = reference::linear_subtract_scale_relu}));
  add_builtin(registry, linear_model({.name = "linear_scale_leaky_relu",
                                      .reference = reference::linear_scale_leaky_relu}));
  add_builtin(registry, linear_model({.name = "linear_mish_mish", .reference = reference::linear_mish_mish}));
  add_builtin(registry, linear_model({.name = "linear_scale_residual",
                                      .reference = reference::linear_scale_residual,
                                      .documented = {16384, 4096, 4096}}));
  add_builtin(registry, linear_model({.name = "linear_scale_hardtanh_gelu",
                                      .reference = reference::linear_scale_hardtanh_gelu,
                                      .documented = {2048, 8192, 8192}}));
  add_builtin(registry, linear_model({.name = "linear_swish_scale",
                                      .reference = reference::linear_swish_scale,
                                      .documented = {128, 32768, 32768}}));
  add_builtin(registry,
              linear_model({.name = "linear_relu_divide", .reference = reference::linear_relu_divide}));
  add_builtin(registry, linear_model({.name = "linear_min_subtract",
                                      .reference = reference::linear_min_subtract,
                                      .parameter = Parameter::scalar,
                                      .scalar = 2,
                                      .documented = {128, 16384, 16384}}));
  add_builtin(registry, linear_model({.name = "linear_sigmoid_scale_residual",
                                      .reference = reference::linear_sigmoid_scale_residual}));
  add_builtin(registry, linear_model({.name = "linear_add_relu",
                                      .reference = reference::linear_add_relu,
                                      .bias = false,
                                      .parameter = Parameter::per_channel}));
  add_builtin(registry, linear_model({.name = "linear_swish_clamp_tanh",
                                      .reference = reference::linear_swish_clamp_tanh}));
  add_builtin(registry,
              linear_model({.name = "linear_divide_gelu", .reference = reference::linear_divide_gelu}));
  add_builtin(registry, linear_model({.name = "linear_add_swish_tanh_gelu",
                                      .reference = reference::linear_add_swish_tanh_gelu,
                                      .parameter = Parameter::per_channel}));
}

}  // namespace fusebench
