// A clang-tidy plug-in. clang-tidy 19 runs every check over all of the standard library that a file
// includes, and then throws those findings away: three quarters of its time here. This "check" is
// the first to match, at the root of the syntax tree, and hides the system headers from the others.
#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>

#include <vector>

namespace {

namespace matchers = clang::ast_matchers;
namespace tidy = clang::tidy;

class SkipSystemHeaders : public tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(matchers::MatchFinder* finder) override {
    finder->addMatcher(matchers::translationUnitDecl(), this);
  }

  void check(const matchers::MatchFinder::MatchResult& result) override {
    std::vector<clang::Decl*> ours;
    // Without loading: the precompiled header holds only system headers.
    for (clang::Decl* declaration : result.Context->getTranslationUnitDecl()->noload_decls()) {
      const clang::SourceLocation where = declaration->getLocation();
      if (where.isValid() && !result.SourceManager->isInSystemHeader(where)) {
        ours.push_back(declaration);
      }
    }
    result.Context->setTraversalScope(ours);
  }
};

class Module : public tidy::ClangTidyModule {
 public:
  void addCheckFactories(tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<SkipSystemHeaders>("weft-skip-system-headers");
  }
};

const tidy::ClangTidyModuleRegistry::Add<Module> registration("weft", "Skips system headers.");

}  // namespace
