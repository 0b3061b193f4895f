// The entry point of a plug-in: a shared library that links fusebench::harness and says, once,
//
//   FUSEBENCH_PLUGIN(registry) { registry.add(fusebench::Candidate{...}); }
#pragma once

#include <torch/version.h>

#include "bench/models/registry.h"

#define FUSEBENCH_PLUGIN_API 3

#define FUSEBENCH_TEXT_(value) #value
#define FUSEBENCH_TEXT(value) FUSEBENCH_TEXT_(value)

// What a plug-in and the worker must agree on. The worker reads it from the file without loading the library,
// since loading one built for another torch fails on a missing symbol at best.
#define FUSEBENCH_BUILD_STAMP \
  "API " FUSEBENCH_TEXT(FUSEBENCH_PLUGIN_API) ", torch " FUSEBENCH_TEXT(TORCH_VERSION_MAJOR) "."        \
  FUSEBENCH_TEXT(TORCH_VERSION_MINOR) "." FUSEBENCH_TEXT(TORCH_VERSION_PATCH) ", C++11 ABI "            \
  FUSEBENCH_TEXT(_GLIBCXX_USE_CXX11_ABI)

#define FUSEBENCH_STAMP_MARK "fusebench plug-in for "

#define FUSEBENCH_PLUGIN(registry)                                                        \
  extern "C" __attribute__((visibility("default"))) const char fusebench_plugin_stamp[] = \
      FUSEBENCH_STAMP_MARK FUSEBENCH_BUILD_STAMP;                                         \
  extern "C" __attribute__((visibility("default"))) void fusebench_register(fusebench::Registry& registry)
