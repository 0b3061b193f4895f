#include "bench/driver/selection.h"

#include <array>
#include <stdexcept>
#include <string_view>

namespace fusebench::driver {

constexpr size_t kMostNamedCases = 200;

Filter::Filter(std::string text)
    : text_(std::move(text)), pattern_(text_.substr(text_.starts_with('-') ? 1 : 0)) {
  if (text_.empty() || text_ == "all") pattern_ = ".";
  regex_t compiled{};
  if (const int code = regcomp(&compiled, pattern_.c_str(), REG_EXTENDED | REG_NOSUB); code != 0) {
    std::array<char, 200> reason{};
    regerror(code, &compiled, reason.data(), reason.size());
    throw std::invalid_argument("--benchmark_filter: '" + text_ +
                                "' is not a regular expression: " + reason.data());
  }
  regex_.reset(new regex_t(compiled), [](regex_t* regex) {
    regfree(regex);
    delete regex;
  });
}

bool Filter::keeps(const std::string& id) const {
  // People paste ids as they are, and the + of "small+batch=2" is no repetition.
  const bool pasted = ("^" + id + "$").find(pattern_) != std::string::npos;
  return (pasted || regexec(regex_.get(), id.c_str(), 0, nullptr, 0) == 0) != text_.starts_with('-');
}

std::vector<CaseSpec> Filter::apply(std::vector<CaseSpec> cases) const {
  if (cases.empty()) throw std::invalid_argument("these flags make no case");
  std::string existing;
  for (size_t i = 0; i < std::min(cases.size(), kMostNamedCases); ++i) existing += "\n  " + cases[i].id();
  if (cases.size() > kMostNamedCases) existing += "\n  and more, which --benchmark_list_tests prints";
  // At the end, which is what stays on the screen.
  existing +=
      "\nNo id matches '" + text_ + "'. Letter case counts, and a model with no candidate has no case.";
  std::erase_if(cases, [&](const CaseSpec& spec) { return !keeps(spec.id()); });
  if (cases.empty())
    throw std::invalid_argument("--benchmark_filter: '" + text_ + "' matches none of:" + existing);
  return cases;
}

std::string exact_filter(const std::string& id) {
  std::string pattern = "^";
  for (const char letter : id) {
    if (std::string_view(R"(\.[()*+?{|^$)").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern + "$";
}

std::vector<CaseSpec> take_shard(const std::vector<CaseSpec>& cases, const Shard& shard) {
  std::vector<CaseSpec> taken;
  for (int64_t i = shard.index - 1; i < std::ssize(cases); i += shard.count)
    taken.push_back(cases[static_cast<size_t>(i)]);
  return taken;
}

}  // namespace fusebench::driver
