#include "bench/check/guards/memory.h"

#include <ATen/core/function_schema.h>
#include <ATen/core/ivalue.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/record_function.h>

#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>
#include <vector>

#include "bench/check/device/passes.h"

namespace fusebench::check {
namespace {

constexpr int64_t kGuardBytes = 64 << 10;  // also keeps the allocator's alignment

struct Block {
  c10::DataPtr memory;  // guard, data, guard
  int64_t bytes = 0;    // of the data
  uint64_t guard = 0;   // the word that fills both guards
  bool reported = false;

  char* data() const { return static_cast<char*>(memory.get()) + kGuardBytes; }
};

// Global, because neither a deleter nor the dispatcher's callback can carry state.
struct Ledger {
  std::mutex mutex;
  std::map<void*, Block> blocks;  // by data()
  std::optional<c10::Device> watched;
  std::optional<Overrun> overrun;
  std::atomic<uint64_t> allocations = 0;
};

Ledger& ledger() {
  static auto* instance = new Ledger;  // never destroyed: a candidate's static tensors may outlive it
  return *instance;
}

void poison_bytes(void* data, int64_t bytes, c10::Device device) {
  run_pass(PoisonPass{static_cast<uint64_t*>(data), 0, bytes}, bytes / 8, device);
}

// A loop that overruns both its input and its output carries one guard into the other, so no two are alike.
// Nor is it a NaN, which most work in place leaves as it was: it is large and negative in every floating
// type.
uint64_t next_guard() { return (0xF800 + ledger().allocations++ % 0x400) * 0x0001000100010001; }

uint64_t fingerprint_bytes(const void* data, int64_t bytes, c10::Device device) {
  return run_pass(FingerprintPass{static_cast<const uint64_t*>(data), bytes}, bytes / 8 + 1, device).value;
}

// Of all the bytes of the tensor's storage.
uint64_t fingerprint(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  return fingerprint_bytes(storage.data(), static_cast<int64_t>(storage.nbytes()), tensor.device());
}

// The device must be idle, and the ledger locked.
void inspect_guards(Block& block) {
  if (block.reported) return;
  static std::array<char, kGuardBytes> guard;
  const uint64_t word = block.guard;
  for (const int64_t start : {-kGuardBytes, block.bytes}) {
    // The pattern repeats every two bytes.
    const auto expected = [&](int64_t i) { return static_cast<char>(word >> ((start + i) & 1) * 8); };
    copy_bytes(guard.data(), block.data() + start, guard.size(), block.memory.device());
    if (guard[0] == expected(0) && guard[1] == expected(1) &&
        std::memcmp(guard.data(), guard.data() + 2, guard.size() - 2) == 0) {
      continue;
    }
    Overrun overrun{.allocation_bytes = block.bytes};
    for (int64_t i = 0; i < kGuardBytes; ++i) {
      if (guard[i] == expected(i)) continue;
      if (overrun.changed_bytes++ == 0 || start < 0) overrun.first_offset = start + i;
    }
    ledger().overrun = overrun;
    block.reported = true;
  }
}

void release_block(void* data) noexcept {
  const std::lock_guard lock(ledger().mutex);
  auto node = ledger().blocks.extract(data);
  const c10::Device device = node.mapped().memory.device();
  try {
    if (!ledger().watched || is_capturing(device)) return;
    wait_for_device(device);
    inspect_guards(node.mapped());
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a broken device fails the next call too
  }
}

void move_to_guarded(const c10::Storage& storage, bool keep_contents, uint64_t guard) {
  const auto bytes = static_cast<int64_t>(storage.nbytes());
  const c10::Device device = storage.device();
  const int64_t padded = (bytes + 7) / 8 * 8 + 2 * kGuardBytes;
  if (!keep_contents) storage.set_data_ptr_noswap({nullptr, device});  // there may be no room for both
  Block block{.memory = storage.allocator()->allocate(padded), .bytes = bytes, .guard = guard};
  auto* const words = static_cast<uint64_t*>(block.memory.get());
  if (keep_contents) {
    for (uint64_t* const zone : {words, words + (kGuardBytes + bytes) / 8})
      run_pass(PoisonPass{zone, 0, 0, guard}, (padded - bytes / 8 * 8 - kGuardBytes) / 8, device);
  } else {
    run_pass(PoisonPass{words, kGuardBytes, kGuardBytes + bytes, guard}, padded / 8, device);
  }
  char* data = block.data();
  if (keep_contents) copy_bytes(data, storage.data(), bytes, device);
  wait_for_device(device);  // or the poison could land after a write from another stream
  {
    const std::lock_guard lock(ledger().mutex);
    ledger().blocks.emplace(data, std::move(block));
  }
  storage.set_data_ptr_noswap({data, data, release_block, device});
}

// Whether nobody can yet hold the tensor's address: its owners are the op's caller and the callback's list.
bool is_new(const at::Tensor& tensor, c10::Device device) {
  constexpr c10::DispatchKeySet kTraced({c10::DispatchKey::Python, c10::DispatchKey::Functionalize});
  if (!tensor.defined() || !tensor.has_storage() || tensor.key_set().has_any(kTraced)) return false;
  const c10::Storage& storage = tensor.storage();
  return tensor.use_count() <= 2 && storage.use_count() == 1 && storage.device_type() == device.type() &&
         storage.allocator() == c10::GetAllocator(device.type()) && storage.nbytes() > 0 &&
         storage.data_ptr().get_deleter() != release_block;
}

void after_op(const at::RecordFunction& op, at::ObserverContext* /*context*/) {
  const std::optional<c10::Device> device = ledger().watched;
  const std::string_view name = op.name();
  if (!device || !name.starts_with("aten::")) return;
  for (const c10::IValue& output : op.outputs()) {
    if (!output.isTensor() || !is_new(output.toTensor(), *device)) continue;
    const auto schema = op.operator_schema();
    if (!schema || schema->hasAnyAliasInfo() || is_capturing(*device)) return;
    move_to_guarded(output.toTensor().storage(), /*keep_contents=*/!name.starts_with("aten::empty"),
                    next_guard());
  }
}

}  // namespace

at::Tensor guarded_empty(at::IntArrayRef sizes, at::IntArrayRef strides, const at::TensorOptions& options) {
  at::Tensor tensor = at::empty_strided(sizes, strides, options);
  // With NaN for guards, a read outside an argument shows in the result.
  if (tensor.numel() > 0) move_to_guarded(tensor.storage(), /*keep_contents=*/false, kPoison);
  return tensor;
}

uint64_t hash_of(const std::vector<at::Tensor>& tensors) {
  uint64_t hash = 0;
  for (const at::Tensor& tensor : tensors) {
    if (!tensor.defined() || !tensor.has_storage()) continue;
    const bool fills_storage = tensor.is_contiguous() && tensor.nbytes() == tensor.storage().nbytes();
    hash = mix(hash, fingerprint(fills_storage ? tensor : tensor.clone(at::MemoryFormat::Contiguous)));
  }
  return hash;
}

std::vector<uint64_t> fingerprints(const std::vector<at::Tensor>& tensors) {
  std::vector<uint64_t> all;
  for (const at::Tensor& tensor : tensors) {
    uint64_t& hash = all.emplace_back(0);
    if (!tensor.defined()) continue;
    // Not by its storage if it has no gaps: cuDNN's recurrent layers move their weights into one block.
    hash = tensor.is_contiguous() ? hash_of({tensor}) : fingerprint(tensor);
    for (int64_t dim = 0; dim < tensor.dim(); ++dim)
      hash = mix(mix(hash, tensor.size(dim)), tensor.stride(dim));
  }
  return all;
}

void poison(const at::Tensor& tensor) {
  const c10::Storage& storage = tensor.storage();
  poison_bytes(storage.mutable_data(), static_cast<int64_t>(storage.nbytes()), tensor.device());
}

at::Tensor poisoned_elements(const at::Tensor& tensor) {
  switch (tensor.element_size()) {
    case 2:
      return tensor.view(at::kShort).eq(static_cast<int16_t>(kPoison));
    case 4:
      return tensor.view(at::kInt).eq(static_cast<int32_t>(kPoison));
    case 8:
      return tensor.view(at::kLong).eq(static_cast<int64_t>(kPoison));
    default:
      return {};
  }
}

void poison_copies_of(const at::Tensor& tensor) {
  const uint64_t wanted = fingerprint(tensor);
  const auto bytes = static_cast<int64_t>(tensor.storage().nbytes());
  const std::lock_guard lock(ledger().mutex);
  for (const auto& [data, block] : ledger().blocks) {
    if (data != tensor.storage().data() && block.bytes == bytes && block.memory.device() == tensor.device() &&
        fingerprint_bytes(data, bytes, tensor.device()) == wanted) {
      poison_bytes(data, bytes, tensor.device());
    }
  }
}

AllocationWatch::AllocationWatch(c10::Device device)
    : device_(device),
      callback_(at::addThreadLocalCallback(at::RecordFunctionCallback(nullptr, after_op)
                                               .needsOutputs(true)
                                               .scopes({at::RecordScope::FUNCTION}))) {
  const std::lock_guard lock(ledger().mutex);
  ledger().watched = device;
  ledger().overrun.reset();
}

AllocationWatch::~AllocationWatch() {
  at::removeCallback(callback_);
  const std::lock_guard lock(ledger().mutex);
  ledger().watched.reset();
}

std::optional<Overrun> AllocationWatch::overrun() const {
  wait_for_device(device_);
  const std::lock_guard lock(ledger().mutex);
  for (auto& [data, block] : ledger().blocks) inspect_guards(block);
  return ledger().overrun;
}

}  // namespace fusebench::check
