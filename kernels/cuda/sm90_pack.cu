// Launches sm90_pack_rows.cuh and sm90_pack_images.cuh. Each kernel starts while the one before it still
// runs.
#include <algorithm>

#include "kernels/cuda/sm90_pack_images.cuh"
#include "kernels/cuda/sm90_product.h"
#include "kernels/cuda/specialise.h"

namespace fusebench::cuda::sm90 {
namespace {

using namespace packing;
using epilogue::ceil_div;

int count_of(int64_t count, int64_t unit) { return static_cast<int>(ceil_div(count, unit)); }

template <class Element, Mode kMode>
class Packer {
 public:
  Packer(const Product& product, const Target& target)
      : product_(product), plan_(product.plan), layout_(scratch_layout(plan_)), target_(target) {}

  bool run() {
    const bool packs_x = plan_.packs_x();
    const bool as_images = packs_x && !packs_rows(plan_);
    if (as_images && is_scaled(kMode)) launch(survey_images, plan_.shape.batch, images());
    if (plan_.packs_weights) pack(weight_rows());
    if (packs_x && !as_images) pack(x_rows());
    // A float32 x is packed only to be scaled.
    if constexpr (is_scaled(kMode) || sizeof(Element) == 2) {
      if (as_images) plan_.pixel_channels % 8 == 0 ? pack<8>(images()) : pack<4>(images());
    }
    return has_launched_;
  }

 private:
  template <class Arguments>
  void launch(void (*kernel)(Arguments), int blocks, const Arguments& arguments) {
    launch_prebuilt(kernel, {dim3(blocks), kThreads, 0, target_.stream, has_launched_}, arguments);
    has_launched_ = true;
  }

  [[nodiscard]] PackedScale* scales_at(int64_t offset) const {
    return reinterpret_cast<PackedScale*>(product_.scratch + offset);
  }

  [[nodiscard]] Rows weight_rows() const {
    const ProductShape& shape = plan_.shape;
    const bool folds = plan_.tiling.feed == Feed::Folded;
    return {.source = product_.weight,
            .packed = product_.scratch + layout_.weights,
            .scales = scales_at(layout_.weight_scales),
            .count = shape.out_channels,
            .channels = shape.in_channels,
            .length = plan_.weight_row_length(),
            .row_stride = shape.weight_out_stride,
            .channel_stride = shape.weight_in_stride,
            .is_aligned = has_aligned_channels_in_weights(shape, sizeof(Element)),
            .is_weight = true,
            .tap_length = Divisor(plan_.tap_length()),
            .pixel_length = Divisor(folds ? plan_.pixel_channels : plan_.tap_length()),
            .taps_across = Divisor(shape.axes[2].kernel),
            .taps_down = Divisor(shape.axes[1].kernel),
            .folded_taps = folds ? shape.axes[2].kernel : 1,
            .tap_strides = {shape.axes[0].weight_stride, shape.axes[1].weight_stride,
                            shape.axes[2].weight_stride}};
  }

  [[nodiscard]] Rows x_rows() const {
    const ProductShape& shape = plan_.shape;
    return {.source = product_.x,
            .packed = product_.scratch + layout_.x,
            .scales = scales_at(layout_.x_scales),
            .count = shape.batch,
            .channels = shape.in_channels,
            .length = plan_.pixel_channels,
            .row_stride = shape.x_batch_stride,
            .channel_stride = shape.x_channel_stride,
            .is_aligned = has_aligned_channels_in_x(shape, sizeof(Element)),
            .pixel_length = Divisor(plan_.pixel_channels)};
  }

  [[nodiscard]] Images images() const {
    const ProductShape& shape = plan_.shape;
    const auto& [depth, height, width] = shape.axes;
    return {.source = product_.x,
            .packed = product_.scratch + layout_.x,
            .scales = scales_at(layout_.x_scales),
            .count = shape.batch,
            .channels = shape.in_channels,
            .sizes = {depth.size, height.size, width.size},
            .strides = {depth.x_stride, height.x_stride, width.x_stride},
            .image_stride = shape.x_batch_stride,
            .channel_stride = shape.x_channel_stride,
            .is_aligned = has_aligned_channels_in_x(shape, sizeof(Element)),
            .left_padding = plan_.tiling.feed == Feed::Folded ? width.padding : 0,
            .pixel_channels = plan_.pixel_channels,
            .width = Divisor(plan_.packed_width),
            .height = Divisor(height.size),
            .pixels = depth.size * height.size * plan_.packed_width};
  }

  void pack(const Rows& rows) {
    // A warp for each row, where they are short and there are enough of them to fill the GPU.
    constexpr int kWarps = kThreads / kWarp;
    const bool is_short = rows.length <= 4 * kWarp * (rows.count >= 1024 ? kKeptQuads : 1);
    if (is_short) return launch(pack_rows<Element, kMode, kWarp>, count_of(rows.count, kWarps), rows);
    launch(pack_rows<Element, kMode, kThreads>, rows.count, rows);
  }

  template <int kRun>
  void pack(Images images) {
    const int runs = images.pixel_channels / kRun;
    images.group_bits = runs > 2 ? 2 : runs - 1;
    images.groups = Divisor(count_of(runs, 1 << images.group_bits));
    images.items = images.groups.value * count_of(images.pixels, kItemPixels * kWarp >> images.group_bits);
    images.blocks = Divisor(count_of(images.items, kThreads / kWarp));
    launch(pack_images<Element, kMode, kRun, false>, images.count * images.blocks.value, images);
    if constexpr (is_scaled(kMode)) {
      // Few blocks, since they mostly find nothing to do.
      images.blocks = Divisor(
          std::min(images.blocks.value, count_of(int64_t{3} * target_.multiprocessors, images.count)));
      launch(pack_images<Element, kMode, kRun, true>, images.count * images.blocks.value, images);
    }
  }

  const Product& product_;
  const ProductPlan& plan_;
  ScratchLayout layout_;
  Target target_;
  bool has_launched_ = false;
};

}  // namespace

bool pack_operands(const Product& product, const Target& target) {
  const ProductPlan& plan = product.plan;
  if (plan.products == Products::Split) {
    return plan.is_scaled ? Packer<float, Mode::Split>(product, target).run()
                          : Packer<float, Mode::SplitTf32>(product, target).run();
  }
  if (plan.is_scaled) return Packer<float, Mode::Round>(product, target).run();
  if (plan.products == Products::Tf32) return Packer<float, Mode::Copy>(product, target).run();
  return Packer<uint16_t, Mode::Copy>(product, target).run();
}

}  // namespace fusebench::cuda::sm90
