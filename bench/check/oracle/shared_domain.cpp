// What Miniature::narrow() has learnt, as text that another process can start from.
#include <fmt/format.h>

#include <sstream>

#include "bench/check/oracle/miniature.h"

namespace fusebench::check {

std::string Miniature::domain_text(const ArgumentSource& source) const {
  std::string text = fmt::format("{:d} {:d}", source.keeps_parameters_signs(), is_fussy_);
  for (size_t i = 0; i < updated_.size(); ++i) {
    const Domain& domain = source.domain(i);
    text += fmt::format(" {} {} {} {:d} {:d}", static_cast<int>(domain.kind), domain.range.low,
                        domain.range.high, domain.takes_non_finite, bool{updated_[i]});
  }
  for (const Sentinel& sentinel : sentinels_)
    text += fmt::format(" {} {} {}", sentinel.argument, sentinel.value, sentinel.name);
  return text;
}

void Miniature::narrow_to(const std::string& text, ArgumentSource& source) {
  std::istringstream words(text);
  // A stream does not read an infinity.
  const auto number = [&] {
    std::string word;
    words >> word;
    return std::strtod(word.c_str(), nullptr);
  };
  if (number() != 0) source.keep_parameters_signs();
  is_fussy_ = number() != 0;
  for (size_t i = 0; i < updated_.size(); ++i) {
    Domain& domain = source.domain(i);
    domain.kind = static_cast<Domain::Kind>(number());
    domain.range = {number(), number()};
    domain.takes_non_finite = number() != 0;
    updated_[i] = number() != 0;
  }
  sentinels_.clear();
  for (Sentinel sentinel; words >> sentinel.argument >> sentinel.value >> sentinel.name;)
    sentinels_.push_back(sentinel);
}

}  // namespace fusebench::check
