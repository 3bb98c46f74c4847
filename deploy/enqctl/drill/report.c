// A drill's report: one HTML file with no script, which loads nothing.
#include "common/base/memory.h"
#include "common/base/text.h"
#include "deploy/enqctl/drill/drill.h"

#include <time.h>
#include <unistd.h>

enum {
    CHART_WIDTH = 960,
    PLOT_LEFT = 64,
    PLOT_WIDTH = CHART_WIDTH - PLOT_LEFT - 16,
    PLOT_HEIGHT = 150,
    RATE_BOTTOM = 206,
    WAIT_BOTTOM = 406,
    CHART_HEIGHT = WAIT_BOTTOM + 46,
};

static const char page_head[] =
    "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>"
    "<meta name=viewport content='width=device-width,initial-scale=1'>"
    "<meta http-equiv=Content-Security-Policy content=\"default-src 'none';style-src 'unsafe-inline'\">"
    "<title>enq drill</title><style>\n"
    "body{font:15px/1.5 system-ui,sans-serif;color:#1c2430;background:#fff;max-width:960px;"
    "margin:2em auto;padding:0 1em}\n"
    "h1{margin:0}h2{font-size:1.1em;margin:1.6em 0 .4em}.quiet{color:#5b6675;margin:0}\n"
    ".verdict{font-size:1.15em;font-weight:600;padding:.7em 1em;border-left:6px solid}\n"
    ".passed{color:#14602e;background:#e8f6ec}.failed{color:#a11a1a;background:#fdecec}\n"
    ".inconclusive{color:#7a5200;background:#fdf4dc}\n"
    "table{border-collapse:collapse;width:100%}td,th{text-align:left;padding:.3em .8em .3em 0;"
    "border-bottom:1px solid #e2e6ec;overflow-wrap:anywhere}\n"
    "svg{width:100%}text{font-size:12px;fill:#5b6675}.title{font-size:13px;font-weight:600;fill:#1c2430}\n"
    ".grid{stroke:#e2e6ec}.rate{fill:#5b93d6}.wait{fill:#d9622b}\n"
    ".fault{stroke:#1c2430;stroke-dasharray:3 3}.number{fill:#fff;font-weight:600}\n"
    "</style>\n<h1>enq drill</h1>\n";

static void put_text(FILE *file, const char *text) {
    Buffer printable = {0};
    text_append_printable(&printable, bytes_of_string(text));
    for (size_t i = 0; i < printable.len; i++) {
        if (strchr("<>&\"'", printable.data[i]))
            fprintf(file, "&#%d;", printable.data[i]);
        else
            fputc(printable.data[i], file);
    }
    buffer_free(&printable);
}

// The smallest of 1, 2, 5, 10, 20 ... of which `steps` reach `range`.
static double round_step(double range, int steps) {
    static const double factors[] = {2, 2.5, 2};
    double step = 0.01;
    for (size_t i = 0; step * steps < range; i++)
        step *= factors[i % ARRAY_COUNT(factors)];
    return step;
}

static double total_s(const Timeline *timeline) {
    return (double)(MAX_OF(timeline->slice_count, 1) * timeline->slice_us) / 1e6;
}

static double x_of(const Timeline *timeline, double at_s) {
    return PLOT_LEFT + PLOT_WIDTH * MIN_OF(at_s / total_s(timeline), 1);
}

static double rate_of(const Timeline *timeline, size_t slice) {
    return (double)timeline->slices[slice].answers * 1e6 / (double)timeline->slice_us;
}

static double wait_ms_of(const Timeline *timeline, size_t slice) {
    return (double)timeline->slices[slice].longest_wait_us / 1e3;
}

typedef struct {
    const char *title, *class_name;
    int bottom;
    double (*value)(const Timeline *timeline, size_t slice);
} Plot;

static void put_plot(FILE *file, const Timeline *timeline, Plot plot) {
    double highest = 1;
    for (size_t i = 0; i < timeline->slice_count; i++)
        highest = MAX_OF(highest, plot.value(timeline, i));
    double step = round_step(highest, 4);
    int steps = (int)(highest / step + 0.999);
    double scale = PLOT_HEIGHT / (step * steps);
    fprintf(file, "<text class=title x=%d y=%d>%s</text>\n", PLOT_LEFT,
            plot.bottom - PLOT_HEIGHT - 10, plot.title);
    for (int i = 0; i <= steps; i++) {
        double y = plot.bottom - i * step * scale;
        fprintf(file,
                "<path class=grid d='M%d %.1fh%d'/><text x=%d y=%.1f text-anchor=end>%g</text>\n",
                PLOT_LEFT, y, PLOT_WIDTH, PLOT_LEFT - 6, y + 4, i * step);
    }
    fprintf(file, "<path class=%s d='M%d %d", plot.class_name, PLOT_LEFT, plot.bottom);
    for (size_t i = 0; i < timeline->slice_count; i++)
        fprintf(file, "V%.1fH%.1f", plot.bottom - plot.value(timeline, i) * scale,
                x_of(timeline, (double)((i + 1) * timeline->slice_us) / 1e6));
    fprintf(file, "V%dz'/>\n", plot.bottom);
}

static double fault_start_s(const Timeline *timeline, const Fault *fault) {
    return (double)(fault->start_us - timeline->start_us) / 1e6;
}

static void put_chart(FILE *file, const Drill *drill) {
    const Timeline *timeline = load_timeline(drill->load);
    fprintf(file,
            "<h2>Timeline</h2>\n<svg viewBox='0 0 %d %d' role=img "
            "aria-label='Answers and waits over time, with the faults marked'>\n",
            CHART_WIDTH, CHART_HEIGHT);
    for (size_t i = 0; i < drill->fault_count; i++) {
        double x = x_of(timeline, fault_start_s(timeline, &drill->faults[i]));
        fprintf(
            file,
            "<path class=fault d='M%.1f %dv%dm0 %dv%d'/><circle cx=%.1f cy=14 r=10 fill=#1c2430 />"
            "<text class=number x=%.1f y=18 text-anchor=middle>%zu</text>\n",
            x, RATE_BOTTOM - PLOT_HEIGHT, PLOT_HEIGHT, WAIT_BOTTOM - RATE_BOTTOM - PLOT_HEIGHT,
            PLOT_HEIGHT, x, x, i + 1);
    }
    put_plot(file, timeline, (Plot){"Answers a second", "rate", RATE_BOTTOM, rate_of});
    put_plot(file, timeline,
             (Plot){"Longest wait for an answer, in ms", "wait", WAIT_BOTTOM, wait_ms_of});
    double step = round_step(total_s(timeline), 12);
    for (int i = 0; i * step <= total_s(timeline); i++)
        fprintf(file, "<text x=%.1f y=%d text-anchor=middle>%g s</text>\n",
                x_of(timeline, i * step), WAIT_BOTTOM + 20, i * step);
    fputs("</svg>\n", file);
}

static void put_faults(FILE *file, const Drill *drill) {
    fputs("<h2>Faults</h2>\n<table><tr><th>No.<th>At<th>Fault<th>Gap\n", file);
    for (size_t i = 0; i < drill->fault_count; i++) {
        const Fault *fault = &drill->faults[i];
        fprintf(file, "<tr><td>%zu<td>%.1f s<td>", i + 1,
                fault_start_s(load_timeline(drill->load), fault));
        put_text(file, fault->name);
        fprintf(file, "<td>%s\n", describe_gap(drill, fault->gap_us, i + 1 == drill->fault_count));
    }
    fputs(
        "</table>\n<p class=quiet>A gap is the longest time that one request waited for its answer.</p>\n",
        file);
}

// Leaves a paragraph open.
static void start_over(FILE *file, time_t started) {
    if (ftruncate(fileno(file), 0) == 0) // Not a pipe or a terminal.
        rewind(file);
    char date[64];
    strftime(date, sizeof date, "%F %T %Z", localtime(&started));
    fprintf(file, "%s<p class=quiet>%s, enq " ENQ_VERSION, page_head, date);
}

static void put_sentence(FILE *file, const char *result, const char *sentence) {
    fprintf(file, "</p>\n<p class='verdict %s'>", result);
    put_text(file, sentence);
    fputs("</p>\n", file);
}

void report_write_sentence(FILE *file, const char *sentence) {
    start_over(file, time(NULL));
    put_sentence(file, "inconclusive", sentence);
    fflush(file);
}

void report_write(FILE *file, const Drill *drill, const Verdict *verdict) {
    start_over(file, (time_t)(load_timeline(drill->load)->start_unix_us / 1000000));
    fprintf(file, ", %u clients on ", drill->settings.workers);
    put_text(file, drill->is_local ? "a throwaway cluster" : drill->ctl->config->servers);
    put_sentence(file, verdict->result, verdict->sentence);
    fputs("<table>\n", file);
    for (const VerdictLine *line = verdict->lines; line < verdict->lines + verdict->line_count;
         line++) {
        fprintf(file, "<tr%s><th scope=row>%s<td>", line->is_bad ? " class=failed" : "",
                line->label);
        put_text(file, line->value);
        fputc('\n', file);
    }
    fputs("</table>\n", file);
    put_chart(file, drill);
    if (drill->fault_count > 0)
        put_faults(file, drill);
}
