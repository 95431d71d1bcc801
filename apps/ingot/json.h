#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot::cli {

/// A value as one line of JSON. It keeps the JSON library, which is slow to compile, out of the subcommands.
class Json {
 public:
  using Members = std::initializer_list<std::pair<std::string_view, Json>>;

  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  Json(const char* string) : Json(std::string_view(string)) {}
  Json(double number);
  Json(bool truth) : text_(truth ? "true" : "false") {}
  template <std::integral Integer>
  Json(Integer number) : text_(std::to_string(number)) {}
  template <class Element>
  Json(const std::vector<Element>& elements) : text_("[") {
    for (const Element& element : elements) text_ += (text_.size() > 1 ? ", " : "") + Json(element).text_;
    text_ += "]";
  }
  static Json object(Members members);

  const std::string& text() const { return text_; }
  void print() const;

 private:
  Json() = default;
  std::string text_;
};

}  // namespace ingot::cli
