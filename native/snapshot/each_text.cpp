#include "snapshot/each_text.hpp"

#include "snapshot/fields.hpp"

namespace cuda_why {
namespace {

struct Visitor {
  const std::function<void(std::string_view, std::string&)>& visit;

  template <class T>
  void operator()(std::string_view key, T& value) const {
    if constexpr (std::same_as<T, std::string>) {
      visit(key, value);
    } else if constexpr (Map<T>) {
      for (auto& [name, text] : value) visit(name, text);
    } else if constexpr (Optional<T>) {
      if (value) (*this)(key, *value);
    } else if constexpr (List<T>) {
      for (auto& element : value) (*this)(key, element);
    } else if constexpr (std::is_class_v<T>) {
      fields(*this, value);
    }
  }

  void hex(std::string_view /*key*/, const auto& /*value*/) const {}
  void library(std::string_view /*key*/, const auto& /*value*/) const {}
};

}  // namespace

void each_text(Snapshot& snapshot, const std::function<void(std::string_view, std::string&)>& visit) {
  Visitor{visit}("", snapshot);
}

}  // namespace cuda_why
