// A whole tree of processes gives one file.
#include "support/run.h"

TEST(a_child_has_its_own_samples_and_none_of_its_parents)
{
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, "@ forks plain");
        EXPECT_BETWEEN(profile_count(&profile, "in_parent"), 45, 90);
        EXPECT_BETWEEN(profile_count(&profile, "_start;*;in_child"), 45, 90);
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 45, 90);
        EXPECT(profile.is_finished);
    }
}

TEST(no_child_of_a_busy_threaded_parent_hangs)
{
    expect_unharmed_and_seen("@ forks storm", "in_parent", 60);
    expect_unharmed_and_seen("@ forks handlers", "hot", 60);
}

TEST(every_way_to_spawn_joins_the_run_and_leaves_no_stray_child)
{
    expect_unharmed_and_seen("@ forks spawns", "hot", 150);
    expect_unharmed_and_seen("@ forks unprepared", "hot", 60);
}

TEST(a_daemon_that_outlives_its_parent_finishes_the_file)
{
    expect_unharmed_and_seen("@ forks orphan", "in_child", 60);
}

TEST(make_and_a_bash_pipeline_give_one_file_with_each_program_under_its_name)
{
    write_file("Makefile", "all: a b c\na b:\n\t@basics hot > /dev/null\n"
                           "c:\n\t@cd / && bash -c 'endings returning | cat; stacks realigned'\n");
    EACH_MODE (mode) {
        struct profile profile = expect_unharmed(mode, "@ make -j3");
        EXPECT_BETWEEN(profile_count(&profile, "^;basics;*;hot"), 90, 180);
        EXPECT_BETWEEN(profile_count(&profile, "^;endings;*;hot"), 45, 90);
        EXPECT_BETWEEN(profile_count(&profile, "^;stacks;*;hot"), 160, 280);
        EXPECT(profile.is_finished);
    }
    expect_unharmed_and_seen("@ bash -c 'basics hot | cat; basics hot'", "hot", 120);
}

TEST(a_pid_in_the_name_gives_a_file_for_each_process)
{
    RUN(AS_USER, "SELFPROF_OUTPUT=%%p.folded @ forks plain");
    EXPECT_TEXT(SHELL("ls | wc -l; grep -l in_parent * | wc -l; grep -l in_child * | xargs grep -L "
                      "in_parent | wc -l"),
                "2\n1\n1\n");
}

TEST(a_name_for_each_program_is_replaced_once_in_each_run)
{
    for (int run = 0; run < 2; run++) {
        RUN(AS_USER, "SELFPROF_OUTPUT=%%e.folded @ sh -c 'basics hot; basics hot; :'");
        struct profile profile = profile_load("basics.folded");
        EXPECT_BETWEEN(profile_count(&profile, "hot"), 100, 170);
        EXPECT_TEXT(list_files("*"), "basics.folded sh.folded");
    }
}

TEST(only_the_chosen_programs_are_profiled)
{
    struct profile profile = PROFILE(
        AS_USER, "SELFPROF_ONLY='bas*s' @ bash -c 'basics hot; endings returning; basics hot'");
    EXPECT_BETWEEN(profile_count(&profile, "^;basics;*;hot"), 90, 180);
    EXPECT_EQUAL(profile_percent(&profile, "^;basics"), 100);
    EXPECT(profile.is_finished);
}

TEST(a_new_output_inside_a_run_begins_another)
{
    struct profile outer = PROFILE(AS_USER, "@ sh -c 'SELFPROF_OUTPUT=inner basics hot; :'");
    EXPECT_EQUAL(profile_count(&outer, "hot"), 0);
    EXPECT_CONTAINS(read_file("inner"), ";hot");
}

TEST(processes_shorter_than_a_period_appear_in_proportion)
{
    EACH_MODE (mode) {
        struct profile profile = PROFILE(mode, "@ forks short");
        EXPECT_BETWEEN(profile_count(&profile, "main;*;in_child"), 300, 960);
    }
}

TEST(nginx_workers_share_the_masters_file)
{
    require_command("nginx");
    write_file("nginx.conf",
               "daemon off; pid nginx.pid; worker_processes 2; error_log stderr; events {}\n"
               "http { access_log off; client_body_temp_path .; proxy_temp_path .;\n"
               "fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;\n"
               "server { listen unix:socket; return 200 hello; } }\n");
    write_file("load.py", "import socket\n"
                          "for _ in range(8000):\n"
                          "    with socket.socket(socket.AF_UNIX) as s:\n"
                          "        s.connect('socket'); s.send(b'GET / HTTP/1.0\\r\\n\\r\\n')\n"
                          "        assert s.recv(999).endswith(b'hello')\n");
    EACH_MODE (mode) {
        struct profile profile =
            PROFILE(mode, "@ nginx -p $PWD -c nginx.conf -e stderr & "
                          "until [ -S socket ]; do sleep 0.05; done; sleep 0.1; "
                          "/usr/bin/python3 load.py; s=$?; kill $!; wait; exit $s");
        EXPECT_BETWEEN(
            profile_percent(&profile, "ngx_spawn_process;*;ngx_process_events_and_timers"), 50,
            100);
        EXPECT(profile.is_finished);
    }
}
