#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace lamina {

/// What Lamina throws. The message names the cause and, where there is one, the remedy.
class Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Memory has run out, or a batch's tensor is over the limit on sizes.
class TooLarge : public Error {
public:
    TooLarge(const std::string& cause, const std::string& remedy)
        : Error(cause + "; " + remedy), cause_length_(cause.size()) {}

    [[nodiscard]] std::string_view cause() const { return {what(), cause_length_}; }
    [[nodiscard]] std::string_view remedy() const { return what() + cause_length_ + 2; }

private:
    size_t cause_length_;
};

}  // namespace lamina
