add_library(fusebench_models OBJECT
  blocks.cpp builtins.cpp composed.cpp convolution_models.cpp families.cpp image_blocks.cpp library_candidates.cpp
  linear_blocks.cpp linear_models.cpp model.cpp network_layers.cpp pointwise_models.cpp registry.cpp volume_blocks.cpp)
fusebench_target(fusebench_models)
target_link_libraries(fusebench_models PUBLIC fusebench_torch fusebench_ops PRIVATE fmt::fmt-header-only)
# Parsing libtorch's headers is most of the cost of each file.
set_target_properties(fusebench_models PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
