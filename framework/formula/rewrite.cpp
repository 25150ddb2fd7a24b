#include <lamina/framework/formula/rewrite.h>

#include <unordered_map>

namespace lamina {
namespace {

class Rewriter {
public:
    explicit Rewriter(const Replacement& replacement) : replacement_(replacement) {}

    Symbol rewrite(const Symbol& symbol) {
        if (const auto seen = done_.find(&symbol.term()); seen != done_.end()) return seen->second;
        std::optional<Symbol> result = replacement_(symbol.term());
        if (!result) {
            Symbol::Term term = symbol.term();
            for (Symbol& operand : term.operands) operand = rewrite(operand);
            result = Symbol(std::move(term));
        }
        return done_[&symbol.term()] = *result;
    }

private:
    const Replacement& replacement_;
    std::unordered_map<const Symbol::Term*, Symbol> done_;
};

}  // namespace

Sweep rewritten(Sweep sweep, const Replacement& replacement) {
    // The old terms stay alive meanwhile, since their addresses identify them.
    const std::vector<Sweep::Store> old = sweep.stores;
    Rewriter rewriter(replacement);
    for (size_t i = 0; i < old.size(); ++i) sweep.stores[i].value = rewriter.rewrite(old[i].value);
    return sweep;
}

}  // namespace lamina
