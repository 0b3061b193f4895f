#pragma once

namespace fusebench::driver {

// Of the sources that were built, with "-dirty" if they had changes. Outside a git checkout, CMake's
// FUSEBENCH_COMMIT or else "unknown".
const char* source_commit();

}  // namespace fusebench::driver
