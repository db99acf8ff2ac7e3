#include "kernels/local/chart.h"

#include <cmath>
#include <numbers>

#include "kernels/local/pca.h"
#include "support/parallel.h"

namespace pm {
namespace {

constexpr double kLinearRidge = 1e-6;  // keeps a patch of repeated points solvable
constexpr double kLeastPivot = 1e-13;  // a term that the others explain this well is dropped
constexpr double kReach = 4;           // how far past its patch a chart is trusted
constexpr double kOvershoot = 2;       // how far past their range the targets are trusted

// The fit is a linear smoother: value = sum of w_j (terms_j . dual) y_j, where dual solves the
// normal equations for the terms at the foot point. The normal coordinates are fitted the same way.
class Chart {
public:
    Chart(const ChartInputs& inputs, const ChartOutputs& outputs)
        : in_(inputs),
          out_(outputs),
          k_(inputs.neighbors.cols() - 1),
          targets_(inputs.targets.cols()),
          pca_(inputs.points, k_),
          length_(pca_.length),
          width_(pca_.width) {
        const Size most = in_.dimension > 0 ? in_.dimension : pca_.order;
        const Size terms = term_count(most), stride = round_up(terms, kPad);
        for (auto* rows : {&terms_, &weighted_}) rows->zeroed(terms * length_);
        for (auto* square : {&normal_matrix_, &factor_}) square->zeroed(terms * stride);
        for (auto* vector : {&at_foot_, &dual_, &query_z_, &foot_, &step_}) vector->zeroed(stride);
        for (auto* vector : {&query_, &miss_, &direction_}) vector->zeroed(width_);
        for (auto* vector : {&kernel_, &smoother_}) vector->zeroed(length_);
        y_.zeroed(targets_ * length_);
        slopes_.zeroed(most * stride);
        metric_.zeroed(most * round_up(most, kPad));
        tangents_.zeroed(most * width_);
        moments_.zeroed(in_.quadratic ? terms * width_ : 0);
        coefficients_.zeroed(stride);
    }

    void fit(Size query) {
        load_patch(query);
        for (Size r = 0; r < in_.ridges.rows(); ++r) {
            factorize(in_.ridges[r]);
            find_foot();
            evaluate(out_.values.row(query) + r * targets_);
        }
        if (out_.details) describe(query);
        if (out_.gradients || out_.spreads) differentiate(query);
        if (out_.frames) measure_shape(query);
    }

private:
    Size term_count(Size m) const { return 1 + m + (in_.quadratic ? m * (m + 1) / 2 : 0); }
    bool curved() const { return in_.quadratic && m_ < pca_.dimension; }

    // Calls visit(term, i, j, factor) for each quadratic term, which is factor * z_i z_j.
    template <class Visitor>
    void each_quadratic(const Visitor& visit) const {
        if (!in_.quadratic) return;
        for (Size i = 0, term = 1 + m_; i < m_; ++i)
            for (Size j = i; j < m_; ++j) visit(term++, i, j, i == j ? 1 : std::numbers::sqrt2);
    }

    void load_patch(Size query) {
        const double* distances = in_.distances.row(query);
        const Size* members = in_.neighbors.row(query);
        const double edge = distances[k_], spread = (edge - distances[0]) * (edge + distances[0]);
        const double inverse = spread > 0 ? 1 / spread : 0;
        double *weights = pca_.weights.data(), *kernel = kernel_.data();
        for (Size j = 0; j < k_; ++j)
            weights[j] = kernel[j] =
                (edge - distances[j]) * (edge + distances[j]) * inverse + 1e-12;
        if (in_.sample_weights)
            for (Size j = 0; j < k_; ++j) weights[j] *= in_.sample_weights[members[j]];
        Doubles total{};
        for (Size j = 0; j < length_; j += kLanes) total += load(weights + j);
        const double share = 1 / sum(total);
        for (Size j = 0; j < length_; ++j) {
            weights[j] *= share;
            kernel[j] *= share;
        }
        for (Size t = 0; t < targets_; ++t)
            for (Size j = 0; j < k_; ++j)
                y_[t * length_ + j] = in_.targets[members[j] * targets_ + t];

        pca_.load(members, nullptr);
        m_ = in_.dimension;
        pca_.find_leading(std::max<Size>(m_, 1));
        const double leading = std::sqrt(pca_.variances[0]);
        if (m_ == 0) m_ = pca_.find_span();
        count_ = term_count(m_);
        stride_ = round_up(count_, kPad);

        double farthest = 0;
        std::fill_n(smoother_.data(), length_, 0.0);
        for (Size i = 0; i < m_; ++i)
            for (Size j = 0; j < length_; ++j)
                smoother_[j] += std::pow(pca_.scores[i * length_ + j], 2);
        for (Size j = 0; j < k_; ++j) farthest = std::max(farthest, smoother_[j]);
        farthest = std::sqrt(farthest);
        unit_ = std::max(leading, 0.01 * farthest);
        if (!(unit_ > 0)) unit_ = 1;
        reach_ = kReach * farthest / unit_;

        const double* origin = in_.points.row(members[0]);
        const double per_unit = 1 / unit_;
        for (Size a = 0; a < pca_.dimension; ++a)
            query_[a] = (in_.queries.row(query)[a] - origin[a] - pca_.mean[a]) * per_unit;
        for (Size i = 0; i < m_; ++i)
            query_z_[i] = dot(query_.data(), &pca_.axes[i * width_], width_);

        double* terms = terms_.data();
        std::fill_n(terms, k_, 1.0);
        for (Size at = 0; at < m_ * length_; ++at) terms[length_ + at] = pca_.scores[at] * per_unit;
        each_quadratic([&](Size term, Size i, Size j, double factor) {
            for (Size at = 0; at < length_; at += kLanes)
                store(terms + term * length_ + at, factor * load(terms + (1 + i) * length_ + at) *
                                                       load(terms + (1 + j) * length_ + at));
        });
        for (Size term = 0; term < count_; ++term)
            for (Size at = 0; at < length_; at += kLanes)
                store(&weighted_[term * length_ + at],
                      load(terms + term * length_ + at) * load(weights + at));
        row_products(weighted_.data(), count_, terms, count_, length_, normal_matrix_.data(),
                     stride_, true);

        if (!curved()) return;
        for (Size term = 0; term < count_; ++term) {
            double* moment = &moments_[term * width_];
            pca_.to_ambient(&weighted_[term * length_], moment);
            for (Size at = 0; at < width_; at += kLanes) {
                Doubles value = load(moment + at) * per_unit;
                for (Size i = 0; i < m_; ++i)
                    value -=
                        normal_matrix_[term * stride_ + 1 + i] * load(&pca_.axes[i * width_ + at]);
                store(moment + at, value);
            }
        }
    }

    void factorize(double ridge) {
        std::copy_n(normal_matrix_.data(), count_ * stride_, factor_.data());
        for (Size term = 1; term < count_; ++term)
            factor_[term * stride_ + term] += in_.quadratic && term <= m_ ? kLinearRidge : ridge;
        cholesky(factor_.data(), count_, stride_, kLeastPivot);
        if (!curved()) return;
        // The coefficients of the normal coordinates, for all of them at once.
        double* bend = bend_.reserve(count_ * width_);
        for (Size at = 0; at < width_; at += kLanes) {
            for (Size j = 0; j < count_; ++j) {
                Doubles value = load(&moments_[j * width_ + at]);
                for (Size i = 0; i < j; ++i)
                    value -= factor_[i * stride_ + j] * load(bend + i * width_ + at);
                store(bend + j * width_ + at, value * factor_[j * stride_ + j]);
            }
            for (Size j = count_ - 1; j >= 0; --j) {
                Doubles value = load(bend + j * width_ + at);
                for (Size i = j + 1; i < count_; ++i)
                    value -= factor_[j * stride_ + i] * load(bend + i * width_ + at);
                store(bend + j * width_ + at, value * factor_[j * stride_ + j]);
            }
        }
    }

    // The terms at the foot point, and the vector from that point of the chart to the query.
    void place_foot() {
        at_foot_[0] = 1;
        std::copy_n(foot_.data(), m_, &at_foot_[1]);
        each_quadratic([&](Size term, Size i, Size j, double factor) {
            at_foot_[term] = factor * foot_[i] * foot_[j];
        });
        combine_rows(foot_.data(), pca_.axes.data(), m_, width_, direction_.data());
        combine_rows(at_foot_.data(), bend_.data(), curved() ? count_ : 0, width_, miss_.data());
        for (Size at = 0; at < width_; at += kLanes)
            store(&miss_[at], load(&query_[at]) - load(&direction_[at]) - load(&miss_[at]));
    }

    // The derivatives of the terms, the chart's tangents, and the factor of their Gram matrix.
    void linearize() {
        const Size stride = round_up(m_, kPad);
        std::fill_n(slopes_.data(), m_ * stride_, 0.0);
        for (Size i = 0; i < m_; ++i) slopes_[i * stride_ + 1 + i] = 1;
        each_quadratic([&](Size term, Size i, Size j, double factor) {
            slopes_[i * stride_ + term] += factor * foot_[j];
            slopes_[j * stride_ + term] += factor * foot_[i];
        });
        for (Size i = 0; i < m_; ++i) {
            double* tangent = &tangents_[i * width_];
            combine_rows(&slopes_[i * stride_], bend_.data(), curved() ? count_ : 0, width_,
                         tangent);
            add_scaled(1, &pca_.axes[i * width_], width_, tangent);
        }
        if (!curved()) return;
        row_products(tangents_.data(), m_, tangents_.data(), m_, width_, metric_.data(), stride,
                     true);
        cholesky(metric_.data(), m_, stride, kLeastPivot);
    }

    bool shorten(double* vector, double most) const {
        double norm = 0;
        for (Size i = 0; i < m_; ++i) norm += vector[i] * vector[i];
        if (norm <= most * most) return false;
        for (Size i = 0; i < m_; ++i) vector[i] *= most / std::sqrt(norm);
        return true;
    }

    void find_foot() {
        std::copy_n(query_z_.data(), m_, foot_.data());
        for (int pass = 0; curved() && pass < 2; ++pass) {
            place_foot();
            linearize();
            for (Size i = 0; i < m_; ++i)
                step_[i] = dot(&tangents_[i * width_], miss_.data(), width_);
            cholesky_solve(metric_.data(), m_, round_up(m_, kPad), step_.data());
            shorten(step_.data(), 1);
            for (Size i = 0; i < m_; ++i) foot_[i] += step_[i];
        }
        limited_ = shorten(foot_.data(), reach_);
        place_foot();
    }

    void evaluate(double* values) {
        std::copy_n(at_foot_.data(), count_, dual_.data());
        cholesky_solve(factor_.data(), count_, stride_, dual_.data());
        combine_rows(dual_.data(), weighted_.data(), count_, length_, smoother_.data());
        for (Size t = 0; t < targets_; ++t) {
            const double* y = &y_[t * length_];
            double low = y[0], high = y[0];
            for (Size j = 1; j < k_; ++j) {
                low = std::min(low, y[j]);
                high = std::max(high, y[j]);
            }
            // The smoother sums to 1 only up to rounding, which a large level would magnify.
            Doubles change{};
            for (Size j = 0; j < length_; j += kLanes)
                change = fused(load(&smoother_[j]), load(y + j) - y[0], change);
            const double value = y[0] + sum(change), slack = kOvershoot * (high - low);
            values[t] = std::clamp(value, low - slack, high + slack);
            limited_ = limited_ || values[t] != value;
        }
    }

    void describe(Size query) const {
        double variance = 0;
        for (Size j = 0; j < k_; ++j)
            variance += smoother_[j] * smoother_[j] /
                        (in_.sample_weights ? in_.sample_weights[in_.neighbors.row(query)[j]] : 1);
        double* details = out_.details.row(query);
        details[0] = unit_ * std::sqrt(dot(miss_.data(), miss_.data(), width_));
        details[1] = variance;
        details[2] = static_cast<double>(limited_);
    }

    // Rewrites m rows, `step` apart, from the chart's coordinates into orthonormal ones.
    void to_orthonormal(double* rows, Size step) const {
        const Size stride = round_up(m_, kPad);
        for (Size i = 0; i < m_; ++i) {
            double* row = rows + i * step;
            for (Size e = 0; e < i; ++e)
                add_scaled(-metric_[e * stride + i], rows + e * step, width_, row);
            for (Size a = 0; a < width_; ++a) row[a] *= metric_[i * stride + i];
        }
    }

    void measure_shape(Size query) {
        linearize();
        double* hessian = hessian_.zeroed(m_ * m_ * width_);
        if (curved()) {
            to_orthonormal(tangents_.data(), width_);
            each_quadratic([&](Size term, Size i, Size j, double factor) {
                double* normal = direction_.data();
                std::copy_n(&bend_[term * width_], width_, normal);
                for (Size e = 0; e < m_; ++e)
                    add_scaled(-dot(normal, &tangents_[e * width_], width_), &tangents_[e * width_],
                               width_, normal);
                add_scaled(factor / unit_, normal, width_, hessian + (i * m_ + j) * width_);
                add_scaled(factor / unit_, normal, width_, hessian + (j * m_ + i) * width_);
            });
            for (Size i = 0; i < m_; ++i) to_orthonormal(hessian + i * m_ * width_, width_);
            for (Size j = 0; j < m_; ++j) to_orthonormal(hessian + j * width_, m_ * width_);
        }
        const Size dimension = pca_.dimension;
        for (Size i = 0; i < m_; ++i)
            std::copy_n(&tangents_[i * width_], dimension, out_.frames.row(query) + i * dimension);
        for (Size i = 0; i < m_ * m_; ++i)
            std::copy_n(hessian + i * width_, dimension, out_.bending.row(query) + i * dimension);
    }

    // The share of the noise that the residuals keep: sum of kernel_j (1 - leverage_j).
    double freedom() {
        double left = 0;
        for (Size j = 0; j < k_; ++j) {
            for (Size term = 0; term < count_; ++term) dual_[term] = terms_[term * length_ + j];
            cholesky_solve(factor_.data(), count_, stride_, dual_.data());
            double leverage = 0;
            for (Size term = 0; term < count_; ++term)
                leverage += dual_[term] * weighted_[term * length_ + j];
            left += kernel_[j] * (1 - leverage);
        }
        return left;
    }

    void differentiate(Size query) {
        if (out_.gradients) linearize();
        const double left = out_.spreads ? std::max(freedom(), 1e-300) : 0;
        for (Size t = 0; t < targets_; ++t) {
            double* y = &y_[t * length_];
            for (Size j = k_ - 1; j >= 0; --j) y[j] -= y[0];
            double* coefficients = coefficients_.zeroed(stride_);
            row_products(y, 1, weighted_.data(), count_, length_, coefficients, stride_);
            cholesky_solve(factor_.data(), count_, stride_, coefficients);
            if (out_.spreads) {
                combine_rows(coefficients, terms_.data(), count_, length_, smoother_.data());
                double squares = 0;
                for (Size j = 0; j < k_; ++j)
                    squares += pca_.weights[j] * std::pow(y[j] - smoother_[j], 2);
                out_.spreads.row(query)[t] = std::sqrt(squares / left);
            }
            if (!out_.gradients) continue;
            for (Size i = 0; i < m_; ++i)
                step_[i] = dot(&slopes_[i * stride_], coefficients, stride_) / unit_;
            if (curved()) cholesky_solve(metric_.data(), m_, round_up(m_, kPad), step_.data());
            combine_rows(step_.data(), tangents_.data(), m_, width_, direction_.data());
            std::copy_n(direction_.data(), pca_.dimension,
                        out_.gradients.row(query) + t * pca_.dimension);
        }
    }

    const ChartInputs& in_;
    const ChartOutputs& out_;
    Size k_, targets_;
    PatchPca pca_;
    Size length_, width_, m_ = 0, count_ = 0, stride_ = 0;
    double unit_ = 1, reach_ = 0;
    bool limited_ = false;
    Buffer<double> terms_, weighted_, y_, kernel_, smoother_;  // along the patch
    Buffer<double> query_, miss_, direction_, tangents_, moments_, bend_, hessian_;   // ambient
    Buffer<double> normal_matrix_, factor_, at_foot_, dual_, coefficients_, slopes_;  // by term
    Buffer<double> query_z_, foot_, step_, metric_;  // in the chart
};

}  // namespace

void fit_charts(const ChartInputs& inputs, const ChartOutputs& outputs) {
    const Size k = inputs.neighbors.cols(), dimension = inputs.points.cols();
    const Size work = 2000 + k * (dimension + 8) * (8 + std::min(k, dimension)) / 8;
    parallel_for(inputs.queries.rows(), 4 + grain_for(work), [&](Size begin, Size end) {
        Chart chart(inputs, outputs);
        for (Size query = begin; query < end; ++query) chart.fit(query);
    });
}

}  // namespace pm
