#include "kernels/ops/fuse.h"

#include <c10/core/GradMode.h>

#include <map>
#include <mutex>

#include "kernels/ops/autocast.h"
#include "kernels/ops/program.h"

namespace fusebench::ops {
namespace {

constexpr size_t kMostPrograms = 1024;

thread_local std::shared_ptr<const Program> latest_program;

// All that a function may depend on, and a plan does.
std::vector<int64_t> signature_of(const Tensors& arguments) {
  const uint64_t excluded_keys = c10::impl::tls_local_dispatch_key_set().excluded_.raw_repr();
  std::vector<int64_t> signature{c10::GradMode::is_enabled() ? 1 : 0, static_cast<int64_t>(excluded_keys)};
  signature.reserve(16 * arguments.size());
  for (const at::Tensor& tensor : arguments) {
    signature.push_back(tensor.defined() ? tensor.dim() : -1);
    if (!tensor.defined()) continue;
    const auto first_same =
        std::ranges::find(arguments, tensor.unsafeGetTensorImpl(), &at::Tensor::unsafeGetTensorImpl);
    signature.insert(signature.end(), {static_cast<int64_t>(tensor.scalar_type()),
                                       static_cast<int64_t>(tensor.device().type()), tensor.device().index(),
                                       tensor.requires_grad() ? 1 : 0, first_same - arguments.begin(),
                                       static_cast<int64_t>(autocast_dtype(tensor.device()))});
    signature.insert(signature.end(), tensor.sizes().begin(), tensor.sizes().end());
    signature.insert(signature.end(), tensor.strides().begin(), tensor.strides().end());
  }
  return signature;
}

bool is_plain(const at::Tensor& tensor) {
  return !tensor.defined() || (tensor.layout() == at::kStrided && !tensor.is_nested() && !tensor.is_neg() &&
                               tensor.has_storage() && !tensor.key_set().has(c10::DispatchKey::Python) &&
                               !tensor._fw_grad(/*level=*/0).defined());
}

}  // namespace

class Fused::Programs {
 public:
  Programs(Function function, plan::Engine engine) : function_(std::move(function)), engine_(engine) {}

  [[nodiscard]] const Function& function() const { return function_; }

  std::shared_ptr<const Program> find(const Tensors& arguments) {
    if (!std::ranges::all_of(arguments, is_plain))
      return std::make_shared<const Program>(
          graph::Recording{.obstacle = "an argument is no plain, dense tensor"}, engine_);
    std::vector<int64_t> signature = signature_of(arguments);
    const std::scoped_lock lock(mutex_);
    if (const auto found = programs_.find(signature); found != programs_.end()) return found->second;
    if (programs_.size() == kMostPrograms) programs_.clear();
    auto program = std::make_shared<const Program>(graph::record(function_, arguments), engine_);
    programs_.emplace(std::move(signature), program);
    return program;
  }

 private:
  Function function_;
  plan::Engine engine_;
  std::mutex mutex_;
  std::map<std::vector<int64_t>, std::shared_ptr<const Program>> programs_;
};

Fused::Fused(Function function, const FuseOptions& options)
    : programs_(std::make_shared<Programs>(std::move(function), plan::parse_engine(options.engine))) {}

Tensors Fused::operator()(const Tensors& arguments) const {
  if (graph::is_recording()) return programs_->function()(arguments);
  const std::shared_ptr<const Program> program = latest_program = programs_->find(arguments);
  return program->fuses() ? program->run(arguments) : programs_->function()(arguments);
}

std::string Fused::explain(const Tensors& arguments) const {
  return programs_->find(arguments)->description();
}

std::string last_plan() { return latest_program ? latest_program->description() : ""; }

}  // namespace fusebench::ops
