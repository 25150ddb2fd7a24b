#pragma once

#include <lamina/framework/training/trainer.h>

namespace lamina::program {

/// Shows training on standard error: a line for each epoch and, on a terminal, a bar in between.
class ProgressDisplay {
public:
    ProgressDisplay();
    ~ProgressDisplay();
    ProgressDisplay(const ProgressDisplay&) = delete;
    ProgressDisplay& operator=(const ProgressDisplay&) = delete;

    /// They refer to this display.
    [[nodiscard]] Callbacks callbacks();

    void erase_bar();

private:
    void draw_bar(const Progress& progress);

    bool on_terminal_;
    bool bar_shown_ = false;
};

}  // namespace lamina::program
