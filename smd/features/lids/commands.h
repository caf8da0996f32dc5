/* `smctl lids`: every LID that was given out, to absent ports too. And `lids forget`. */
#pragma once

extern const struct control_feature lids_control;
