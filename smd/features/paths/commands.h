/* `smctl path`: what the SA would answer, and the way that packets take. */
#pragma once

extern const struct control_feature paths_control;
