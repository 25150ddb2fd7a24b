#pragma once

#include <lamina/framework/core/error.h>
#include <lamina/framework/core/spelling.h>

#include <deque>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lamina {

/// Fills the registries with all that this build contains. Defined where the folders are linked into one library.
void register_builtins();

/// Calls `register_builtins` once, before the first use of any registry. Static libraries drop self-registering files.
void ensure_builtins();

/// The process-wide list of one kind of named thing. Entries are never removed, so references to them stay valid.
template <class Entry>
class Registry {
public:
    static Registry& instance() {
        ensure_builtins();
        static Registry registry;
        return registry;
    }

    void add(std::string name, Entry entry) {
        const std::scoped_lock lock(mutex_);
        if (find_locked(name)) throw Error("'" + name + "' is already registered; choose another name");
        entries_.emplace_back(std::move(name), std::move(entry));
    }

    /// Null if there is none.
    [[nodiscard]] const Entry* find(std::string_view name) const {
        const std::scoped_lock lock(mutex_);
        return find_locked(name);
    }

    /// `kind`, such as "activation", is for the error that an unknown name gets.
    [[nodiscard]] const Entry& at(std::string_view name, std::string_view kind) const {
        if (const Entry* entry = find(name)) return *entry;
        throw Error(unknown_name_message(kind, name, names()));
    }

    /// In the order of registration.
    [[nodiscard]] std::vector<std::string> names() const {
        const std::scoped_lock lock(mutex_);
        std::vector<std::string> names;
        names.reserve(entries_.size());
        for (const auto& entry : entries_) names.push_back(entry.first);
        return names;
    }

private:
    [[nodiscard]] const Entry* find_locked(std::string_view name) const {
        for (const auto& [known, entry] : entries_)
            if (known == name) return &entry;
        return nullptr;
    }

    mutable std::mutex mutex_;
    std::deque<std::pair<std::string, Entry>> entries_;
};

}  // namespace lamina
