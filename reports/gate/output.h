// The gate's decision, for people and for CI servers.
#pragma once

#include "reports/document.h"
#include "reports/gate/gate.h"

namespace fusebench::gate {

Document to_document(const Decision& decision);

// One test for each case. What is inconclusive is an error, never a skip: servers show skips as green.
std::string to_junit(const Decision& decision);

}  // namespace fusebench::gate
