#pragma once

namespace fusebench::driver {

// Of the sources that were built, with "-dirty" if they had changes; "unknown" outside a git checkout.
const char* source_commit();

}  // namespace fusebench::driver
