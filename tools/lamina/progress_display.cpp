#include "progress_display.h"

#include "format.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <iostream>

namespace lamina::program {
namespace {

constexpr const char* erase_rest_of_line = "\x1b[K";

Index terminal_width() {
    winsize size{};
    return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string format_epoch(const Progress& progress) {
    return fmt::format("Epoch {:>{}}/{}", progress.epoch, std::to_string(progress.epochs).size(), progress.epochs);
}

std::string format_speed(const Progress& progress) {
    const double speed = progress.samples_per_second();
    return (speed < 10 ? fmt::format("{:.2f}", speed) : grouped(std::lround(speed))) + " samples/s";
}

/// Of the whole run, at this epoch's speed.
double seconds_left(const Progress& progress) {
    const auto epochs = static_cast<double>(progress.epochs - progress.epoch + 1);
    const double samples =
        epochs * static_cast<double>(progress.samples) - static_cast<double>(progress.training.samples);
    return progress.samples_per_second() > 0 ? samples / progress.samples_per_second() : 0;
}

/// The bar takes the room that the figures leave. Where that is too little, a percentage stands in for it.
std::string bar_line(const Progress& progress, Index width) {
    constexpr Index shortest_bar = 8;
    constexpr Index longest_bar = 30;
    const std::string epoch = format_epoch(progress);
    const std::string figures = fmt::format("{}  {}  {} left", format_metrics(progress.training),
                                            format_speed(progress), format_duration(seconds_left(progress)));
    const Index length = std::min(width - std::ssize(epoch) - std::ssize(figures) - 4, longest_bar);
    const auto done_of = [&](Index whole) { return whole * progress.training.samples / progress.samples; };
    const std::string bar = length < shortest_bar ? fmt::format("{:3}%", done_of(100))
                                                  : fmt::format("[{:<{}}]", std::string(done_of(length), '='), length);
    return fmt::format("{} {} {}", epoch, bar, figures).substr(0, static_cast<size_t>(width));
}

std::string epoch_line(const Progress& progress) {
    std::string line = fmt::format("{}  {}", format_epoch(progress), format_metrics(progress.training));
    if (progress.validation) line += "  validation " + format_metrics(*progress.validation);
    return fmt::format("{}  {}  {:.1f} s\n", line, format_speed(progress), progress.seconds);
}

}  // namespace

ProgressDisplay::ProgressDisplay() : on_terminal_(::isatty(STDERR_FILENO) == 1) {}

ProgressDisplay::~ProgressDisplay() { erase_bar(); }

// These write through std::cerr, which does not throw: a log that cannot be written is no reason to lose a run.
Callbacks ProgressDisplay::callbacks() {
    Callbacks callbacks;
    if (on_terminal_) callbacks.on_progress = [this](const Progress& progress) { draw_bar(progress); };
    callbacks.on_epoch = [this](const Progress& progress) {
        erase_bar();
        std::cerr << epoch_line(progress);
    };
    return callbacks;
}

void ProgressDisplay::draw_bar(const Progress& progress) {
    // Writing to the last column would wrap the line on some terminals.
    std::cerr << fmt::format("\r{}{}", bar_line(progress, terminal_width() - 1), erase_rest_of_line);
    bar_shown_ = true;
}

void ProgressDisplay::erase_bar() {
    if (bar_shown_) std::cerr << '\r' << erase_rest_of_line;
    bar_shown_ = false;
}

}  // namespace lamina::program
