// The built-in activations.
#include "bench/models/builtins.h"
#include "bench/models/families.h"
#include "reference/elu.h"
#include "reference/gelu.h"
#include "reference/gelu_tanh.h"
#include "reference/hardsigmoid.h"
#include "reference/hardtanh.h"
#include "reference/leaky_relu.h"
#include "reference/relu.h"
#include "reference/selu.h"
#include "reference/sigmoid.h"
#include "reference/softplus.h"
#include "reference/softsign.h"
#include "reference/swish.h"
#include "reference/tanh.h"

namespace fusebench {

void register_pointwise_models(Registry& registry) {
  add_builtin(registry, pointwise_model({.name = "relu", .reference = reference::relu}));
  add_builtin(registry, pointwise_model({.name = "leaky_relu", .reference = reference::leaky_relu}));
  add_builtin(registry, pointwise_model({.name = "sigmoid", .reference = reference::sigmoid}));
  add_builtin(registry,
              pointwise_model({.name = "tanh", .reference = reference::tanh, .small = {1024, 8192}}));
  add_builtin(registry,
              pointwise_model({.name = "swish", .reference = reference::swish, .small = {2048, 8192}}));
  add_builtin(registry,
              pointwise_model({.name = "gelu", .reference = reference::gelu, .small = {2048, 8192}}));
  add_builtin(registry, pointwise_model({.name = "selu", .reference = reference::selu}));
  add_builtin(registry, pointwise_model({.name = "hardsigmoid", .reference = reference::hardsigmoid}));
  add_builtin(registry,
              pointwise_model({.name = "softplus", .reference = reference::softplus, .small = {2048, 8192}}));
  add_builtin(registry,
              pointwise_model({.name = "softsign", .reference = reference::softsign, .small = {2048, 8192}}));
  add_builtin(registry, pointwise_model({.name = "elu", .reference = reference::elu}));
  add_builtin(registry, pointwise_model({.name = "hardtanh", .reference = reference::hardtanh}));
  add_builtin(registry, pointwise_model({.name = "gelu_tanh",
                                         .reference = reference::gelu_tanh,
                                         .documented = {8192, 8192},
                                         .small = {1024, 4096}}));
}

}  // namespace fusebench
