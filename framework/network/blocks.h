#pragma once

#include <lamina/framework/network/graph.h>

#include <map>
#include <string>

namespace lamina {

/// Adds a description's list of layers to a graph, and on the way expands `repeat` and the uses of its `blocks`.
class BlockExpander {
public:
    static constexpr size_t most_layers = 100'000;
    static constexpr size_t deepest_nesting = 16;

    /// `blocks` may be null.
    BlockExpander(Graph& graph, const Json* blocks, std::string blocks_path);

    void add_layers(const Json& layers, const std::string& path);

    /// The layer that a name in that list stands for: for a block, its last.
    [[nodiscard]] std::string resolve(const std::string& name) const { return top_.resolve(name); }

private:
    /// The top-level list, or one use of a block.
    struct Scope {
        std::string prefix{};
        std::map<std::string, const Json*> arguments{};
        std::map<std::string, std::string> names{};
        Names previous{};
        size_t count = 0;
        size_t depth = 0;
        bool frozen = false;

        [[nodiscard]] std::string resolve(const std::string& name) const;
        [[nodiscard]] Names sources(const Names& from) const;
        void define(const std::string& name, const std::string& layer);
    };

    void add_list(Scope& scope, const Json& layers, const std::string& path);
    void add_repeats(Scope& scope, Json entry, const std::string& path);
    void count_expanded(const Json& copied, const std::string& path);
    void add_entry(Scope& scope, Json entry, const std::string& path);
    void add_block(Scope& scope, const std::string& type, const Json& entry, const std::string& path);

    Graph& graph_;
    const Json* blocks_;
    std::string blocks_path_;
    Scope top_;
    size_t entry_count_ = 0;
    size_t expanded_bytes_ = 0;
};

}  // namespace lamina
